"""Codex."""

import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from smoke.rig.harnesses.harness import Harness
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
        with self._app_server(folder) as ask:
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
            f'--config=model_providers.scripted.base_url="{model}/v1"',
            f"--add-dir={folder / '.git'}",  # the sandbox would not let a script commit
            "--skip-git-repo-check",
        ]
        return [*arguments, "resume", "--last"] if resume else arguments, {}

    @contextmanager
    def _app_server(self, folder: Path) -> Iterator[Callable[[str, Any], Any]]:
        with subprocess.Popen(
            [self.program, "app-server"],
            env=self.environment,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as process:

            def ask(method: str, params: Any) -> Any:
                request = {"id": method, "method": method, "params": params}
                print(json.dumps(request), file=process.stdin, flush=True)
                replies = map(json.loads, process.stdout or ())
                reply: dict[str, Any] = next((r for r in replies if r.get("id") == method), {})
                if "result" not in reply:
                    raise RuntimeError(f"Codex refused {method}: {reply}")
                return reply["result"]

            ask("initialize", {"clientInfo": {"name": "heyaira-smoke", "version": "1"}})
            yield ask


def _upsert(key: str, value: dict[str, Any]) -> dict[str, Any]:
    return {"edits": [{"keyPath": key, "mergeStrategy": "upsert", "value": value}]}
