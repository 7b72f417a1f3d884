"""Codex."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from smoke.rig.harnesses.harness import Harness, Window
from smoke.rig.harnesses.script import SERVER_NAME

# The model must be one that Codex knows: with another name it calls tools in another way.
_CONFIGURATION = """\
model = "gpt-6.3-astra"
model_provider = "scripted"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
mcp_oauth_credentials_store = "file"

[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1/v1"
wire_api = "responses"
env_key = "SCRIPTED_MODEL_KEY"

[tools.update_plan]
enabled = true

[analytics]
enabled = false

[feedback]
enabled = false

[otel]
metrics_exporter = "none"

[features]
api_key_model_discovery = false
apps = false
daemon_auto_start = false
daemon_updates = false
plugins = false
remote_plugin = false
"""


class Codex(Harness):
    name = "codex"

    @property
    def configuration(self) -> Path:
        return self.home / ".codex" / "config.toml"

    def add_server(self, url: str, token: str | None = None) -> None:
        # Unless a server is required, Codex carries on without it and says nothing.
        lines = ["", f"[mcp_servers.{SERVER_NAME}]", f'url = "{url}"', "required = true"]
        if token:
            self.environment["MCP_BEARER_TOKEN"] = token
            lines.append('bearer_token_env_var = "MCP_BEARER_TOKEN"')
        with self.configuration.open("a") as file:
            print(*lines, sep="\n", file=file)

    def trust_hooks(self, folder: Path) -> None:
        with self._app_server(folder) as window:
            ask = partial(_ask, window)
            # A repository's own .codex folder is read only once the repository is trusted.
            ask("config/batchWrite", _upsert("projects", {str(folder): {"trust_level": "trusted"}}))
            hooks = ask("hooks/list", {"cwds": [str(folder)]})["data"][0]["hooks"]
            if not hooks:
                raise RuntimeError(f"Codex finds no hooks in {folder}.")
            trusted = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
            ask("config/batchWrite", _upsert("hooks.state", trusted))

    def _set_up(self) -> dict[str, str]:
        if not self.configuration.exists():
            self.configuration.parent.mkdir(exist_ok=True)
            self.configuration.write_text(_CONFIGURATION)
        return {"CODEX_HOME": str(self.configuration.parent), "SCRIPTED_MODEL_KEY": "dummy"}

    def _turn(self, model: str, folder: Path, resume: bool) -> tuple[list[str], dict[str, str]]:
        arguments = [
            "exec",
            _use_model(model),
            f"--add-dir={folder / '.git'}",  # the sandbox would not let a script commit
            "--skip-git-repo-check",
        ]
        return [*arguments, "resume", "--last"] if resume else arguments, {}

    @contextmanager
    def _turn_in_a_window(self, prompt: str, model: str, folder: Path) -> Iterator[Window]:
        with self._app_server(folder, _use_model(model)) as window:
            started = _ask(window, "thread/start", {"cwd": str(folder), "approvalPolicy": "never"})
            words = [{"type": "text", "text": prompt}]
            _ask(window, "turn/start", {"threadId": started["thread"]["id"], "input": words})
            window.wait_for("method", "turn/completed")
            yield window

    @contextmanager
    def _app_server(self, folder: Path, *options: str) -> Iterator[Window]:
        with self._window(folder, "app-server", *options) as window:
            _ask(window, "initialize", {"clientInfo": {"name": "heyaira-smoke", "version": "1"}})
            yield window


def _ask(window: Window, method: str, params: Any) -> Any:
    window.send(id=method, method=method, params=params)
    reply = window.wait_for("id", method)
    if "result" not in reply:
        raise RuntimeError(f"Codex refused {method}: {reply}")
    return reply["result"]


def _use_model(origin: str) -> str:
    return f'--config=model_providers.scripted.base_url="{origin}/v1"'


def _upsert(key: str, value: dict[str, Any]) -> dict[str, Any]:
    return {"edits": [{"keyPath": key, "mergeStrategy": "upsert", "value": value}]}
