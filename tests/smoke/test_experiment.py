from pathlib import Path

from smoke.experiment import drivers
from smoke.experiment.checks import judge, report
from smoke.experiment.evidence import run_turns
from smoke.experiment.prompts import PROMPTS
from smoke.experiment.stage import staged

PAGE = Path(__file__).parents[2] / "docs" / "experiment.md"


def test_scripted_threads_pass_and_every_check_can_fail():
    with staged() as stage:
        seen = run_turns(stage, drivers.SCRIPT)
    checks = judge(seen, drivers.SCRIPT)
    assert all(check.passed for check in checks), report(seen, checks)

    def failed(evidence, driver=drivers.SCRIPT):
        return {check.claim for check in judge(evidence, driver) if not check.passed}

    assert failed(seen, drivers.CODEX) == {"The receipts carry two native thread ids"}
    nothing = type(seen.a)({}, "", "", [], [], "")
    spoiled = [
        seen._replace(answers=dict.fromkeys(PROMPTS, "I could not tell.")),
        seen._replace(before_restart={"entries": [], "tasks": []}),
        seen._replace(git_after_a=seen.git_at_end),
        seen._replace(a=nothing),
        seen._replace(b=nothing),
        seen._replace(captured=1),
    ]
    assert set().union(*map(failed, spoiled)) == {check.claim for check in checks}
    for check in judge(seen, drivers.CODEX):
        assert check.claim in PAGE.read_text()


def test_the_page_gives_the_prompts_that_are_used():
    for prompt in PROMPTS.values():
        assert prompt in PAGE.read_text()
