"""What every tool has in common: its scope, checked arguments, one transaction, and its errors."""

import inspect
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, NamedTuple

import msgspec
from fastmcp import FastMCP
from fastmcp.exceptions import NotFoundError
from fastmcp.exceptions import ValidationError as BadArguments
from fastmcp.server.dependencies import fastmcp_request_ctx, get_http_request
from fastmcp.server.transforms import Transform
from fastmcp.tools import Tool, ToolResult
from fastmcp.utilities.versions import VersionSpec
from mcp.types import TextContent
from pydantic import ValidationError

from heyaira.auth.challenges import can_step_up
from heyaira.auth.provider import caller_of, refuse_call
from heyaira.continuity.limits import LABEL_CHARACTERS
from heyaira.continuity.redaction import redact
from heyaira.continuity.text import storable
from heyaira.store import serving, writes
from heyaira.store.callers import ROLE_SCOPES, Caller, MissingScope, Scope
from heyaira.store.database import Connection
from heyaira.store.heavy import Job
from heyaira.store.pool import Database, ReadsOf
from heyaira.tools.arguments import refusal
from heyaira.tools.errors import for_client
from heyaira.tools.texts import map_text, size_of, without_secrets

Handler = Callable[..., Awaitable[Any]]  # a result, or a read's Job that makes it

Json = dict[str, Any]

_log = logging.getLogger(__name__)
_SCHEMA_KEYS = ("type", "enum", "items", "default")


class Read(NamedTuple):
    """A reading tool's first parameter. A writing tool's is a `Write`."""

    db: Connection
    caller: Caller


class Thread(NamedTuple):
    """What the client says about the calling thread in `_meta`."""

    id: str | None
    model: str | None
    remotes: list[str]


class ToolServer(FastMCP):
    """Around each call: its scope, its line in the log, and any failure as the contract's error.

    As FastMCP middleware, this would have the tool looked up twice, in a task each time.
    """

    async def call_tool(
        self,
        name: str,
        arguments: Json | None = None,
        *,
        version: VersionSpec | None = None,
        run_middleware: bool = True,
    ) -> ToolResult:
        request = get_http_request()
        started, caller, outcome = time.perf_counter(), caller_of(request), "ok"
        tool = await self.local_provider.get_tool(name, version)
        # An admin tool is hidden from a token without that scope, unless a sign-in could add it.
        if tool and tool.auth and not (can_step_up(caller) and "admin" in ROLE_SCOPES[caller.role]):
            tool = await self.get_tool(name, version)
        if not tool:
            raise NotFoundError(name)
        known, scope = tool.parameters["properties"], scope_of(tool)
        given = {n: v for n, v in (arguments or {}).items() if v is not None or n not in known}
        try:
            caller.require(scope)
            result = await tool.run(given)
        except Exception as raised:
            cause = raised
            if isinstance(raised, BadArguments) and isinstance(raised.__cause__, ValidationError):
                cause = refusal(raised.__cause__, known)
            elif isinstance(raised, MissingScope):
                cause = refuse_call(request, raised)
            error = for_client(cause, may_have_written=scope != "read")
            result, outcome = _reply(error.to_json(), is_error=True), error.code
        took = round((time.perf_counter() - started) * 1000, 1)
        _log.info(name, extra={"credential": caller.credential, "outcome": outcome, "ms": took})
        return result


class ShortSchemas(Transform):
    """Types, choices and defaults only: every thread pays for each byte."""

    async def list_tools(self, tools: Sequence[Tool]) -> Sequence[Tool]:
        return [tool.model_copy(update={"parameters": _short(tool.parameters)}) for tool in tools]


def scope_of(tool: Tool) -> Scope:
    reads = tool.annotations and tool.annotations.read_only_hint
    return "admin" if tool.auth else "read" if reads else "write"


def on_database(handler: Handler, scope: Scope) -> Callable[..., Awaitable[ToolResult]]:
    """The handler without its first parameter, which each call's connection supplies."""
    parameters = list(inspect.signature(handler).parameters.values())[1:]

    @wraps(handler)
    async def call(**checked: Any) -> ToolResult:
        request = get_http_request()
        caller, database = caller_of(request), request.app.state.database
        arguments = {each.name: map_text(checked[each.name], storable) for each in parameters}
        if scope == "read":
            async with database.connection(queue=ReadsOf(caller.member)) as db:
                result = await handler(Read(db, caller), **arguments)
            if isinstance(result, Job):
                result = await database.lanes.run(caller.member, result)
        else:
            result = await _write(handler, database, caller, arguments)
        return _reply({"project": caller.project, **result})

    call.__dict__["__signature__"] = inspect.Signature(parameters)
    return call


async def _write(
    handler: Handler, database: Database, caller: Caller, given: Json
) -> Mapping[str, Any]:
    cleaning = Job(size_of(given), partial(without_secrets, given))
    arguments, redacted = await database.lanes.run(caller.member, cleaning)
    request = None
    if request_id := given.get("request_id"):
        request = writes.Request.of(caller.subject, request_id, [handler.__name__, arguments])
    result: Json = await serving.write(
        database, caller, partial(handler, **arguments), request, cleaning.size
    )
    if not redacted:
        return result
    warning = "Credentials were found and replaced before anything was stored."
    warnings = [*result.get("warnings", ()), warning]
    return {**result, "redacted": redacted, "warnings": warnings}


def _reply(result: Json, *, is_error: bool = False) -> ToolResult:
    # It is plain JSON already, so the constructor's conversion is skipped.
    return ToolResult.model_construct(
        content=[TextContent(type="text", text=msgspec.json.encode(result).decode())],
        structured_content=None if is_error else result,
        is_error=is_error,
    )


def calling_thread() -> Thread:
    context = fastmcp_request_ctx.get()
    meta = (context and context.meta) or {}
    turn = _object(meta.get("x-codex-turn-metadata"))
    remotes = [
        url
        for workspace in _object(turn.get("workspaces")).values()
        for url in map(_label, _object(_object(workspace).get("associated_remote_urls")).values())
        if url
    ]
    return Thread(_label(meta.get("threadId")), _label(turn.get("model")), remotes[:20])


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _label(value: Any) -> str | None:
    is_label = isinstance(value, str) and 0 < len(value) <= LABEL_CHARACTERS
    return redact(storable(value))[0] if is_label else None


def _short(schema: Json) -> Json:
    properties = {}
    for name, full in schema["properties"].items():
        merged = full | full.get("anyOf", [{}])[0]
        properties[name] = {key: merged[key] for key in _SCHEMA_KEYS if merged.get(key) is not None}
        if "items" in merged:
            properties[name]["items"] = {"type": merged["items"]["type"]}
    required = {"required": schema["required"]} if "required" in schema else {}
    return {"type": "object", "properties": properties, **required, "additionalProperties": False}
