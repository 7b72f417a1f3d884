"""The three-thread experiment through the real clients, connected with capture off."""

import json
from functools import partial

from smoke.clients.desk import Desk, Office
from smoke.experiment import scripts
from smoke.experiment.checks import judge, report
from smoke.experiment.drivers import BY_SCRIPTED_MODEL, Driver
from smoke.experiment.evidence import run_turns
from smoke.experiment.stage import Thread, staged
from smoke.rig.harnesses import Call, Request, Say, Shell, Steps


def _play(turn: str, harness: str, request: Request) -> Steps:
    """The script learns its prompt, ids, versions and commits only from the client's requests."""
    script, result = scripts.script_for(turn, request.prompt, {"harness": harness}), None
    try:
        while True:
            step = script.send(result)
            if isinstance(step, scripts.Call):
                result = (yield Call(step.tool, step.arguments)).result
            else:
                result = (yield Shell(step.command)).output
    except StopIteration as end:
        yield Say(end.value)


def run(_: Office, *, thread_b: str) -> str:
    desks: dict[str, Desk] = {}

    def take_turn(turn: str, thread: Thread, prompt: str) -> str:
        resume = thread.subject in desks
        if not resume:
            desk = Desk(thread.folder, thread.clone)
            desks[thread.subject] = desk.connect(thread.url, thread.token, "--no-capture")
        name = thread_b if turn == "B" else "codex"
        # Codex's sandbox would not let it push.
        roots = json.dumps([str(stage.origin)])
        options = [f"--config=sandbox_workspace_write.writable_roots={roots}"] * (name == "codex")
        client = desks[thread.subject].client(name)
        script = partial(_play, turn, name)
        return client.run(prompt, script, thread.clone, *options, resume=resume).output

    driver = Driver(BY_SCRIPTED_MODEL, take_turn, sends_thread_id=thread_b == "codex")
    with staged() as stage:
        seen = run_turns(stage, driver)
        stored = [path for desk in desks.values() for path in desk.data.rglob("journal.db")]
    checks = judge(seen, driver)
    assert all(check.passed for check in checks), report(seen, checks)
    assert seen.b.receipt["harness"] == thread_b
    assert not stored, f"Capture was off, but there is {stored}."
    return report(seen, checks)


RUNS = {
    "the experiment through Codex": partial(run, thread_b="codex"),
    "the experiment with Claude Code as thread B": partial(run, thread_b="claude"),
}
