"""Claude Code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from smoke.rig.harnesses.harness import Harness, Window
from smoke.rig.harnesses.script import SERVER_NAME


class ClaudeCode(Harness):
    name = "claude"
    allowed_tools = f"Bash,Write,mcp__{SERVER_NAME}"

    def add_server(self, url: str, token: str | None = None) -> None:
        header = [f"--header=Authorization: Bearer {token}"] if token else []
        self.command("mcp", "add", "--scope=user", "--transport=http", SERVER_NAME, url, *header)

    def trust_hooks(self, folder: Path) -> None:
        """`claude --print` runs hooks without asking."""

    def _set_up(self) -> dict[str, str]:
        configuration = self.home / ".claude"
        configuration.mkdir(exist_ok=True)
        return {
            "CLAUDE_CONFIG_DIR": str(configuration),
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        }

    @contextmanager
    def _turn_in_a_window(self, prompt: str, model: str, folder: Path) -> Iterator[Window]:
        arguments, variables = self._turn(model, folder, resume=False)
        arguments += ["--input-format=stream-json", "--output-format=stream-json", "--verbose"]
        with self._window(folder, *arguments, **variables, CLAUDE_CODE_MAX_RETRIES="0") as window:
            window.send(type="user", message={"role": "user", "content": prompt})
            window.wait_for("type", "result")
            yield window

    def _turn(self, model: str, folder: Path, resume: bool) -> tuple[list[str], dict[str, str]]:
        arguments = ["--print", f"--allowedTools={self.allowed_tools}"]
        return [*arguments, "--continue"] if resume else arguments, {"ANTHROPIC_BASE_URL": model}
