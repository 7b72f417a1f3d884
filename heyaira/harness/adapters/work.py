"""Steps: what is kept of a tool call, from its start to its result."""

import os
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from heyaira.continuity.commands.edits import written_paths
from heyaira.continuity.commands.findings import failure_lines, read_command
from heyaira.continuity.records import message_id
from heyaira.continuity.steps import Action, Findings, PlanItem, Result, Step
from heyaira.continuity.text import storable
from heyaira.harness.adapters import shell
from heyaira.harness.adapters.files import Json, home_layout
from heyaira.harness.adapters.turns import Turns, string

# Revisions of a step. A transcript tells more than a hook, and a command's own end the most.
BEGUN, FROM_HOOK, FROM_TRANSCRIPT, WHOLE = 1, 2, 3, 4
INTERRUPTED = "Interrupted by the user"
OUTPUT_SIZE = 200_000  # how much of an output's end is read

_MOST_POLLS = 20
_TARGETS = ("file_path", "path", "pattern", "url", "query", "skill", "description")


class Call(NamedTuple):
    action: Action
    tool: str
    target: str = ""  # a command, or what the tool was pointed at
    purpose: str = ""
    paths: tuple[str, ...] = ()
    folder: str = ""  # where its relative paths start
    plan: list[PlanItem] | None = None
    replaces_plan: bool = False
    questions: tuple[tuple[str, str], ...] = ()  # of a dialog: each one's key and text


class Outcome(NamedTuple):
    result: Result
    output: str = ""
    exit_status: int | None = None
    has_run: bool = False  # the output is a command's own, and not the reason why it never ran


class Open(NamedTuple):
    """A call that may yet get a result."""

    call: Call
    rows: list[int]  # the positions from which all this can be read again
    output: list[str]


class Work(Turns):
    """Turns with their tool calls."""

    def __init__(self, harness: str, *, revision: int = FROM_TRANSCRIPT) -> None:
        super().__init__(harness)
        self.revision = revision
        self.cwd = self.began = ""  # where and when the thread began
        self.file = Path()  # the transcript, for what a harness keeps beside it
        self.is_subagent = False
        self.open: dict[str, Open] = {}
        self.queued: dict[int, str] = {}  # by position, prompts that wait to be delivered
        self.early: dict[str, tuple[int, Json]] = {}  # by call, a result's row that came before it
        self._trees = cache(_trees)  # no longer than this lives, since work trees come and go
        # These are the adapter's own. They are saved, so they hold ids and never text.
        self.notes: dict[str, str] = {}  # of the thread
        self.links: dict[str, str] = {}  # from one id to another
        self.rows: dict[str, str] = {}  # by the ids of those that were met
        self.requests: dict[str, int] = {}  # the positions that the user could rewind to

    def introduce(self, cwd: str | None) -> None:
        self.cwd = self.cwd or string(cwd or "")
        self.began = self.began or string(self.at or "")

    def start(self, name: str, call: Call) -> None:
        self.go_on()
        self.step(name, call, Outcome("begun"), BEGUN)
        self.open[name] = self.waiting(call)

    def waiting(self, call: Call) -> Open:
        return Open(call, [self.position], [])

    def hear(self, name: str, output: str) -> None:
        """Some output of a call that goes on."""
        if waiting := self.open.get(name):
            waiting.rows.append(self.position)
            waiting.output.append(output)
            del waiting.rows[1:-_MOST_POLLS], waiting.output[:-_MOST_POLLS]

    def finish(self, name: str, outcome: Outcome) -> None:
        if waiting := self.open.pop(name, None):
            output = "".join([*waiting.output, outcome.output])
            self.step(name, waiting.call, outcome._replace(output=output))

    def withdraw(self, name: str) -> None:
        """The call was never made, or has turned up under another id."""
        del self.open[name]
        step_id = self._step_id(name)
        self.news.pop(step_id, None)
        self.undone.append(step_id)  # another reader may have stored it

    def stop(self, result: Literal["failed", "interrupted"], reason: str) -> None:
        """The turn ends badly."""
        self.end("failed" if result == "failed" else "partial")
        call = Call("stop", reason.strip().partition("\n")[0] or "The turn failed")
        self.step(f"stop {self.turn}", call, Outcome(result))

    def step(self, name: str, call: Call, outcome: Outcome, revision: int = 0) -> None:
        outcome = outcome._replace(output=storable(outcome.output[-OUTPUT_SIZE:]))
        paths = self._edited(call, outcome.output if outcome.result == "failed" else None)
        step = Step(
            kind="step",
            id=self._step_id(name),
            session=self.session,
            agent=self.harness,
            at=self.time(),
            revision=revision or self.revision,
            action=call.action,
            result=outcome.result,
            subject=self.subject(call),
        )
        if paths:
            step["paths"] = paths
        if call.purpose:
            step["purpose"] = call.purpose
        if outcome.exit_status is not None:
            step["exit_status"] = outcome.exit_status
        if call.plan is not None and outcome.result in ("begun", "done"):
            step["plan"], step["replaces_plan"] = call.plan, call.replaces_plan
        if call.action == "run" and shell.only_looks(call.target) and not self._edited(call):
            step["action"] = "look"
        self.keep({**step, **_findings(call, outcome)})

    def subject(self, call: Call) -> str:
        if call.action == "run":
            return shell.without_bodies(call.target).strip() or call.tool
        target = self._relative(call.target) if call.target.startswith("/") else call.target
        return f"{call.tool} {', '.join(self._edited(call)) or target}".strip()

    def _edited(self, call: Call, failure: str | None = None) -> list[str]:
        paths = [self._relative(path, call.folder) for path in call.paths]
        if call.action == "run":
            named = written_paths(call.target, failure)
            written = [self._relative(path, call.folder) for path in named]
            paths = [path for path in written if not path.startswith("/")]  # not scratch files
        return list(dict.fromkeys(paths))

    def _relative(self, path: str, folder: str = "") -> str:
        home = self.folder or self.cwd
        whole = os.path.normpath(Path(home, folder, path))
        for tree in self._trees(home, folder) if home else ():
            if Path(whole).is_relative_to(tree):
                return str(Path(whole).relative_to(tree))
        return whole

    def _step_id(self, name: str) -> str:
        return "s" + message_id(self.harness, name, "assistant")[1:]


def text_of(arguments: Json, key: str) -> str:
    value = arguments.get(key)
    return storable(value) if isinstance(value, str) else ""


def other_call(action: Action, tool: str, arguments: Json) -> Call:
    target = next((arguments[k] for k in _TARGETS if isinstance(arguments.get(k), str)), "")
    return Call(action, tool, storable(target).partition("\n")[0])


def plan_item(key: object, text: object, status: object) -> PlanItem:
    item = PlanItem(key=string(key), text=string(text), status="unchanged")
    match status:
        case "pending" | "in_progress" | "completed":
            item["status"] = status
        case "deleted" | "cancelled":
            item["status"] = "dropped"
    return item


def ended(output: str, exit_status: object) -> Outcome:
    """The outcome of a command that ran."""
    status = exit_status if type(exit_status) is int else None
    return Outcome("failed" if status else "done", output, status, has_run=True)


def _findings(call: Call, outcome: Outcome) -> Findings:
    output, has_failed = outcome.output, outcome.result == "failed"
    if call.action == "run" and outcome.has_run:
        status = 1 if has_failed and not outcome.exit_status else outcome.exit_status
        return read_command(call.target, output, status)
    if not has_failed or not output.strip():
        return {}
    # After its first line, the error of an edit or a command quotes a file or the command.
    said = output.strip().partition("\n")[0] if call.action in ("edit", "run") else output
    return {"lines": failure_lines(said)}


def _trees(home: str, folder: str) -> list[str]:
    """The work tree: its real name, and the one by which the harness may know it."""
    here = os.path.normpath(Path(home, folder))
    tree = home_layout(here, home).work_tree
    spelled = [p for p in (Path(here), Path(home), *Path(here).parents) if p.resolve() == tree]
    return [str(path) for path in (tree, *spelled)]
