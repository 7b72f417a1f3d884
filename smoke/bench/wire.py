"""MCP callers that cost next to nothing themselves, so that a timing is the server's."""

import asyncio
import json
import re
from typing import Any

from heyaira.remote.client import ENVELOPE

HANDSHAKE, MODERN = "2025-06-18", "2026-07-28"
INITIALIZE = {
    "protocolVersion": HANDSHAKE,
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}


def message(method: str, params: dict[str, Any], *, answered: bool = True) -> bytes:
    numbered = {"id": 1} if answered else {}
    return json.dumps({"jsonrpc": "2.0", **numbered, "method": method, "params": params}).encode()


def result_of(reply: bytes) -> dict[str, Any]:
    """Raises unless the call succeeded: a fast error must not pass for a fast answer."""
    event = re.search(rb"^data: ?(\{.*)", reply, re.MULTILINE)
    result: dict[str, Any] = json.loads(event[1] if event else reply).get("result", {})
    if not result or result.get("isError"):
        raise RuntimeError(f"A call failed: {reply[:400]!r}")
    return result.get("structuredContent") or result


class HttpCaller:
    """One keep-alive connection to a server on loopback."""

    def __init__(self, port: int, token: str = "", revision: str = MODERN) -> None:
        self._port, self._revision = port, revision
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._headers = (
            f"Host: 127.0.0.1:{port}\r\nMCP-Protocol-Version: {revision}\r\n"
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        ) + (f"Authorization: Bearer {token}\r\n" if token else "")

    async def send(self, tool: str, arguments: dict[str, Any]) -> bytes:
        params, headers = {"name": tool, "arguments": arguments}, ""
        if self._revision == MODERN:
            params["_meta"], headers = ENVELOPE, f"Mcp-Method: tools/call\r\nMcp-Name: {tool}\r\n"
        return await self.post("/mcp", message("tools/call", params), headers)

    async def call(self, tool: str, **arguments: Any) -> dict[str, Any]:
        return result_of(await self.send(tool, arguments))

    async def post(self, path: str, body: bytes, headers: str = "") -> bytes:
        if not self._streams or self._streams[0].at_eof():
            self.close()
            self._streams = await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._streams
        start = f"POST {path} HTTP/1.1\r\n{self._headers}{headers}Content-Length: {len(body)}"
        writer.write(start.encode() + b"\r\n\r\n" + body)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        session = re.search(rb"mcp-session-id: (\S+)", head)
        if session and "Mcp-Session-Id" not in self._headers:
            self._headers += f"Mcp-Session-Id: {session[1].decode()}\r\n"
        if length := re.search(rb"content-length: (\d+)", head):
            return await reader.readexactly(int(length[1]))
        chunks = []
        while size := int(await reader.readline(), 16):
            chunks.append((await reader.readexactly(size + 2))[:-2])
        await reader.readline()
        return b"".join(chunks)

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()


class StdioCaller:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout

    async def initialize(self) -> None:
        await self._exchange(message("initialize", INITIALIZE))
        self._input.write(message("notifications/initialized", {}, answered=False) + b"\n")

    async def send(self, tool: str, arguments: dict[str, Any]) -> bytes:
        return await self._exchange(message("tools/call", {"name": tool, "arguments": arguments}))

    async def _exchange(self, line: bytes) -> bytes:
        self._input.write(line + b"\n")
        return await self._output.readline()
