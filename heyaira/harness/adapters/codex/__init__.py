"""Codex."""

from heyaira.harness.adapters.common_hooks import COMMON_HOOKS, CommonAdapter
from heyaira.harness.adapters.protocol import Hook, Setup, Transcripts


class Codex(CommonAdapter):
    name = program = "codex"
    title = "Codex"
    home_variable = "CODEX_HOME"
    # Codex allows these two no more than a second.
    hooks = COMMON_HOOKS | {"Interrupt": Hook("interrupt", 1), "SessionEnd": Hook("end", 1)}

    def transcripts(self) -> Transcripts:
        from heyaira.harness.adapters.codex.transcript import CodexTranscripts

        return CodexTranscripts()

    def setup(self) -> Setup:
        from heyaira.harness.adapters.codex.setup import CodexSetup

        return CodexSetup(self)


ADAPTER = Codex()
