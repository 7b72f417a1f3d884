"""Calls that a model makes from JavaScript.

A rollout lists such a call only once it has ended, and a patch that did not apply not at all. Until
then, what the script spells out stands in for it, under the script's id and a number.
"""

from contextlib import suppress

from heyaira.harness.adapters.codex import tools
from heyaira.harness.adapters.codex.javascript import calls_in
from heyaira.harness.adapters.files import Json, json_object
from heyaira.harness.adapters.work import BEGUN, Outcome, Work


def read_script(name: str, source: str, work: Work) -> None:
    work.go_on()
    for number, (tool, given) in enumerate(calls_in(source)):
        with suppress(LookupError, TypeError):  # its argument is computed
            if tool == "write_stdin":
                work.links[f"poll {name}"] = work.links[f"process {given['session_id']}"]
            elif (call := tools.call_of(tool, given)).action == "plan":
                work.step(tools.plan_name(call, work), call, Outcome("done"), BEGUN)
                work.open[f"{name} plan"] = work.waiting(call)
            elif call.action == "edit" or (call.action == "run" and call.target):
                work.start(f"{name} {number}", call)


def read_end(name: str, end: Json, work: Work) -> None:
    """Of a command or a patch, which takes the place of its stand-in."""
    listed = tools.read_end(name, end, work)
    work.go_on()
    if listed.action == "run":
        work.notes["lists commands"] = "yes"
    for key, waiting in work.open.items():
        script, _, number = key.partition(" ")
        if number and (waiting.call.action, waiting.call.target) == (listed.action, listed.target):
            if end.get("status") != "completed" and end.get("exit_code") is None:
                work.links[f"script {script}"] = "its error is listed"
            work.withdraw(key)
            return


def read_script_output(name: str, texts: list[str], work: Work) -> None:
    header, _, printed = "\n".join(texts).partition("Output:\n")
    if header.startswith("Script running"):
        return
    error = printed.partition("Script error:\n")[2] if header.startswith("Script failed") else ""
    calls = {key: each.call for key, each in work.open.items() if key.startswith(f"{name} ")}
    if plan := calls.pop(f"{name} plan", None):
        del work.open[f"{name} plan"]
        if plan.tool in error.partition("\n")[0]:
            work.step(tools.plan_name(plan, work), plan, tools.failure(error))
    commands = [key for key, call in calls.items() if call.action == "run"]
    if "aborted" in header or "terminated" in header:
        for key in calls:
            work.finish(key, Outcome("interrupted"))
    elif error:
        suspects = [key for key, call in calls.items() if call.tool in error.partition(":")[0]]
        culprit = "" if work.links[f"script {name}"] else "".join(suspects[:1])
        work.finish(culprit, tools.failure(error))
        for key in calls.keys() - {culprit}:
            work.withdraw(key)
    else:
        for key in calls.keys() - commands:
            if "verification failed" in printed:
                work.finish(key, tools.failure(printed[printed.find("verification failed") :]))
            else:
                work.withdraw(key)
        if "lists commands" not in work.notes:
            _read_commands(commands or [work.links.get(f"poll {name}", "")], printed, work)


def _read_commands(names: list[str], printed: str, work: Work) -> None:
    """Where a rollout lists no commands, what the script printed is all that is known."""
    results = [json_object(line.encode()) or {} for line in printed.splitlines()]
    results = [result for result in results if "wall_time_seconds" in result]
    if len(results) != len(names):
        results = [{"output": printed if len(names) == 1 else ""}] * len(names)
    for name, result in zip(names, results, strict=True):
        if process := result.get("session_id"):
            work.links[f"process {process}"] = name
            work.hear(name, result["output"])
        else:
            tools.finish(name, result["output"], result.get("exit_code"), work)
