"""Codex's tools, and what their results say."""

import re
import shlex
from typing import Any
from urllib.parse import unquote

from heyaira.continuity.text import compact_json
from heyaira.harness.adapters.files import Json, json_object
from heyaira.harness.adapters.shell import patched_paths
from heyaira.harness.adapters.turns import string
from heyaira.harness.adapters.work import WHOLE, Call, Outcome, Work, ended, other_call, plan_item

_SHELLS = ("exec_command", "shell_command", "shell", "container.exec", "local_shell", "Bash")
_LOOKS = ("read_file", "list_dir", "grep_files", "view_image")
# These only wait for what another call began.
POLLS = ("write_stdin", "wait", "wait_agent", "sleep")
_STATUS = r"(?m)^(?:Process exited with code|Exit code:) (-?\d{1,9})$"
_RUNNING = r"(?m)^Process running with session ID (\d+)$"
_DENIED = r"(?s)failed in sandbox [^\n]*?exit code: (\d{1,9}), stdout: (.*)"
_FAILURE = r"unsupported call|failed to parse|[\w ]{1,40} failed\b|\w+ is (?:unavailable|a TODO)"


def call_of(tool: str, given: Any) -> Call:
    arguments: Json = given if isinstance(given, dict) else {"input": given}
    text = arguments.get("cmd") or arguments.get("command") or arguments.get("input") or ""
    if tool in _SHELLS or tool == "apply_patch":
        command = text if isinstance(text, str) else _command_line(text)
        folder = unquote(string(arguments.get("workdir") or "").removeprefix("file://"))
        if tool == "apply_patch" or re.match(r"(?:cd [^\n&]+&& *)?apply_?patch\b", command):
            if moved := re.match(r"cd ([^\n&]+)&&", command):
                folder = "/".join(filter(None, [folder, moved[1].strip(" '\"")]))
            patch = text[-1] if isinstance(text, list) else command
            return Call("edit", "apply_patch", paths=patched_paths(string(patch)), folder=folder)
        purpose = string(arguments.get("justification") or "")
        return Call("run", tool, string(command), purpose, folder=folder)
    if tool == "update_plan" and "plan" in arguments:
        plan = [plan_item(each["step"], each["step"], each["status"]) for each in arguments["plan"]]
        purpose = string(arguments.get("explanation") or "")
        return Call("plan", tool, purpose=purpose, plan=plan, replaces_plan=True)
    if tool == "request_user_input" and "questions" in arguments:
        asked = [q for q in arguments["questions"] if not (q.get("isSecret") or q.get("is_secret"))]
        return Call("use", tool, questions=tuple((q["id"], string(q["question"])) for q in asked))
    return other_call("look" if tool in _LOOKS else "use", tool, arguments)


def plan_name(call: Call, work: Work) -> str:
    """A rollout gives no id to a plan that a script sets."""
    return f"plan {work.turn} {compact_json(call.plan)}"


def read_output(name: str, text: str, work: Work) -> None:
    """The result as the model got it."""
    name = work.links.get(f"poll {name}", name)
    if name not in work.open:
        return
    call = work.open[name].call
    result = json_object(text.encode()) or {}
    header, _, output = text.partition("Output:\n")
    for key, question in call.questions:
        given = ((result.get("answers") or {}).get(key) or {}).get("answers", [])
        words = ", ".join(string(each).removeprefix("user_note: ") for each in given)
        work.answer(f"{name} {key}", words, question)
    if call.action not in ("run", "edit"):
        work.finish(name, failure(text) if re.match(_FAILURE, text) else Outcome("done"))
    elif running := re.search(_RUNNING, header):
        work.links[f"process {running[1]}"] = name
        work.hear(name, output)
    elif status := re.search(_STATUS, header):
        finish(name, output, int(status[1]), work)
    elif "metadata" in result:
        finish(name, result["output"], result["metadata"].get("exit_code"), work)
    elif not text.startswith("write_stdin failed"):
        work.finish(name, Outcome("done") if text.startswith("Success") else failure(text))


def finish(name: str, output: str, status: object, work: Work) -> None:
    outcome = ended(output, status)
    is_edit = name in work.open and work.open[name].call.action == "edit"
    work.finish(name, outcome._replace(exit_status=None) if is_edit else outcome)


def failure(text: str) -> Outcome:
    """Of a call that gave an error in place of a result."""
    if re.search(r"rejected by user|Rejected\(|^patch rejected", text.partition("\n")[0][-500:]):
        return Outcome("refused")
    if re.search(r"(?m)^aborted(?: by user|$)", text[:200]):
        return Outcome("interrupted")
    # The error repeats the command, and holds the output of one that the sandbox stopped.
    if stopped := re.search(
        r'exit_code: (\d{1,9}).*aggregated_output: \w+ { text: (.*?)", trunc', text
    ):
        return ended(
            re.sub(r"\\+n", "\n", stopped[2]).replace("\\", "").strip('"'), int(stopped[1])
        )
    if denied := re.match(_DENIED, text):
        return ended(denied[2].replace(", stderr: ", "\n", 1), int(denied[1]))
    return Outcome("failed", re.sub(r"(?s) for `.*`: ", ": ", text))


def read_end(name: str, end: Json, work: Work) -> Call:
    """Codex's own account of a command or a patch, which is whole."""
    if "changes" in end:
        moves = [change.get("move_path") for change in end["changes"].values()]
        paths = tuple(map(string, [*end["changes"], *filter(None, moves)]))
        call = Call("edit", "apply_patch", paths=paths)
        outcome = Outcome("done", string(end.get("stderr") or ""))
    else:
        call = call_of("shell", {"command": end["command"], "workdir": end.get("cwd")})
        outcome = ended(string(end.get("aggregated_output") or ""), end.get("exit_code"))
    if end.get("status") == "declined":
        outcome = Outcome("refused")
    elif end.get("status") == "failed" or end.get("success") is False:
        outcome = outcome._replace(result="failed")
    if waiting := work.open.pop(name, None):
        call = call._replace(purpose=waiting.call.purpose)
    elif end.get("source") == "user_shell":
        call = call._replace(purpose="Run by the user")
    work.step(name, call, outcome, WHOLE)
    return call


def _command_line(words: list[str]) -> str:
    is_script = re.fullmatch(r"(?:-No\w+ )*(?:-l?c|-Command)", " ".join(words[1:-1]))
    return words[-1] if is_script else shlex.join(words)
