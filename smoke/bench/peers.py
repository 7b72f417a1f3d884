"""HeyAira beside two other MCP memory servers, which are installed under .cache/programs."""

import asyncio
import os
import secrets
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from smoke.bench.report import Report
from smoke.bench.stage import Stage, listening
from smoke.bench.timing import Case, interleave, megabytes, tool_case
from smoke.bench.tools import tool_cases
from smoke.bench.wire import (
    HANDSHAKE,
    INITIALIZE,
    HttpCaller,
    StdioCaller,
    message,
    result_of,
)
from smoke.rig.programs import from_conda_forge, installed, path_with_node, program

_SERVICE = "mcp-memory-service"
_SERVICE_VERSION = "12.4.0"
# Puts the model where the service looks for it, so that it downloads nothing while it runs.
_FETCH_MODEL = """
import pathlib, shutil, sys
from huggingface_hub import hf_hub_download
folder = pathlib.Path(sys.argv[1], ".cache/mcp_memory/onnx_models/all-MiniLM-L6-v2/onnx")
folder.mkdir(parents=True)
for name in ("onnx/model.onnx", "tokenizer.json"):
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), folder)
"""
_OURS = {"add": "memory_add", "get": "memory_get", "search": "memory_search, word"}
# Peer and store size: how many times as fast each call should be. Apart from the twos, that is the
# ground which version 0.1.0 held.
_TARGETS = {
    (_SERVICE, 1_000): {"add": 7.8, "get": 7.3, "search, exact": 3.3, "search, semantic": 9.9},
    ("server-memory", 1_000): {"add": 2, "get": 2, "search": 2},
    ("server-memory", 10_000): {"add": 18, "get": 16, "search": 15},
}
# Not more, since each add grows both stores.
_CALLS = 150


def install() -> Path:
    """Both peers. Gives the folder of the one from PyPI."""

    def service(_: str, folder: Path) -> None:
        from_conda_forge("python=3.12", folder)  # it must be able to load SQLite extensions
        python = folder / "bin/python"
        packages = [f"{_SERVICE}[sqlite]=={_SERVICE_VERSION}", "tokenizers<1", "huggingface_hub"]
        subprocess.run([python, "-m", "ensurepip"], check=True, stdout=subprocess.DEVNULL)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        subprocess.run([python, "-c", _FETCH_MODEL, folder / "home"], check=True)

    program("mcp-server-memory")
    return installed(f"{_SERVICE}@{_SERVICE_VERSION}", service)


async def beside_the_peers(stage: Stage, report: Report) -> None:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="heyaira-peers-")))
        peers = {}
        for name, size in _TARGETS:
            start = _memory_service if name == _SERVICE else _server_memory
            peers[name, size] = await stack.enter_async_context(start(stage, folder, size))
        # The peers speak only the older revision, so HeyAira is asked in it too.
        ours = {}
        for size in sorted({size for _, size in _TARGETS}):
            cases = await tool_cases(stage, await stage.new_store(size), HANDSHAKE)
            ours[size] = {call: cases[tool] for call, tool in _OURS.items()}
        groups = [*ours.values(), *peers.values()]
        await interleave([case for group in groups for case in group.values()], _CALLS)
        report.heading("Beside the peers")
        rows = []
        for (name, size), cases in peers.items():
            for call, case in cases.items():
                own = ours[size][call.partition(",")[0]]
                label = f"{name}, {size:,} entries, {call}"
                rows.append((label, case.p50, case.p95, own.p50, own.p95, case.p50 / own.p50))
                report.target(label, case.p50 / own.p50, _TARGETS[name, size][call], at_least=True)
        report.table(["", "its p50", "its p95", "our p50", "our p95", "times as fast"], rows)
        for (name, size), cases in peers.items():
            print(f"\n{name}, {size:,} entries: {megabytes(cases['add'].roots[0]):.0f} MB")


@asynccontextmanager
async def _server_memory(stage: Stage, folder: Path, size: int) -> AsyncIterator[dict[str, Case]]:
    def entity(name: object) -> dict[str, Any]:
        return {"name": f"M-{name}", "entityType": "note", "observations": [stage.texts.body()]}

    process = await asyncio.create_subprocess_exec(
        program("mcp-server-memory"),
        env={"PATH": path_with_node(), "MEMORY_FILE_PATH": str(folder / f"{size}.jsonl")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        limit=2**28,
    )
    try:
        caller, roots, texts = StdioCaller(process), [process.pid], stage.texts
        await caller.initialize()
        result_of(await caller.send("create_entities", {"entities": [*map(entity, range(size))]}))
        yield {
            "add": tool_case(
                caller,
                roots,
                "create_entities",
                lambda: {"entities": [entity(secrets.token_hex(8))]},
            ),
            "get": tool_case(
                caller,
                roots,
                "open_nodes",
                lambda: {"names": [f"M-{texts.chance.randrange(size)}"]},
            ),
            "search": tool_case(caller, roots, "search_nodes", lambda: {"query": texts.word()}),
        }
    finally:
        process.terminate()
        await process.wait()


@asynccontextmanager
async def _memory_service(stage: Stage, folder: Path, size: int) -> AsyncIterator[dict[str, Case]]:
    programs, texts, key = install(), stage.texts, secrets.token_hex(16)
    settings = {
        "PATH": os.defpath,
        "HOME": str(programs / "home"),
        "MCP_MEMORY_BASE_DIR": str(folder),
        "MCP_MEMORY_SQLITE_PATH": str(folder / "service.db"),
        "MCP_MEMORY_USE_ONNX": "1",
        "MCP_API_KEY": key,
        # It stays on loopback, and stores resampled text instead of refusing it as similar.
        "MCP_MEMORY_ONNX_ALLOW_DOWNLOAD": "0",
        "HF_HUB_OFFLINE": "1",
        "MCP_MDNS_ENABLED": "false",
        "MCP_SEMANTIC_DEDUP_ENABLED": "false",
    }

    def stored(result: dict[str, Any]) -> None:
        if "success" not in (said := result["content"][0]["text"]).lower():
            raise RuntimeError(f"{_SERVICE} did not store an entry: {said}")

    def searching(mode: str) -> Case:
        arguments = {"mode": mode, "limit": 10}
        return tool_case(
            caller, roots, "memory_search", lambda: arguments | {"query": texts.word()}
        )

    # Not by its first line, which names the folder where it was installed.
    script = [programs / "bin/python", programs / "bin/memory"]
    command = [*script, "server", "--streamable-http", "--sse-port"]
    with (
        (folder / "service.log").open("w") as log,
        listening(command, env=settings, stdout=log, stderr=log) as service,
    ):
        caller, roots = HttpCaller(service.port, key, HANDSHAKE), [service.pid]
        result_of(await caller.post("/mcp", message("initialize", INITIALIZE)))
        await caller.post("/mcp", message("notifications/initialized", {}, answered=False))
        add = tool_case(caller, roots, "memory_store", lambda: {"content": texts.body()}, stored)
        for _ in range(size):
            await add.step()
        yield {
            "add": add,
            "get": tool_case(caller, roots, "memory_list", lambda: {"page_size": 1}),
            "search, exact": searching("exact"),
            "search, semantic": searching("semantic"),
        }
        caller.close()
