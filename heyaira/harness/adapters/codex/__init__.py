"""Codex."""

from heyaira.harness.adapters.codex.opening import opening_of
from heyaira.harness.adapters.codex.prompts import read_prompt
from heyaira.harness.adapters.common_hooks import COMMON_HOOKS, CommonAdapter
from heyaira.harness.adapters.files import Json
from heyaira.harness.adapters.protocol import Event, Hook, Setup, Transcripts
from heyaira.harness.adapters.turns import Turns


class Codex(CommonAdapter):
    name = program = "codex"
    title = "Codex"
    home_variable = "CODEX_HOME"
    # Codex allows these two no more than a second.
    hooks = COMMON_HOOKS | {"Interrupt": Hook("interrupt", 1), "SessionEnd": Hook("end", 1)}

    def event(self, payload: Json) -> Event:
        event = super().event(payload)
        opening = opening_of(event.transcript)
        # A patch given to the shell is listed under the shell's id.
        call = str(payload.get("parent_tool_use_id") or event.call)
        # Only a paginated rollout gives the ids of the commands that a script runs.
        is_unlisted = opening.omits_commands and event.tool == "Bash" and call.startswith("exec-")
        return event._replace(
            of_subagent=event.of_subagent or opening.of_subagent,
            call="" if is_unlisted and not event.of_subagent else call,
        )

    def position(self, transcript: str) -> int:
        return opening_of(transcript).origin + super().position(transcript)

    def read_prompt(self, text: str, turns: Turns) -> None:
        read_prompt(text, turns)

    def transcripts(self) -> Transcripts:
        from heyaira.harness.adapters.codex.transcript import CodexTranscripts

        return CodexTranscripts()

    def setup(self) -> Setup:
        from heyaira.harness.adapters.codex.setup import CodexSetup

        return CodexSetup(self)


ADAPTER = Codex()
