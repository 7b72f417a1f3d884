"""What every tool has in common: its scope, checked arguments, one transaction, and its errors."""

import inspect
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from fastmcp.server.auth import require_scopes
from fastmcp.server.dependencies import fastmcp_request_ctx, get_http_request
from fastmcp.tools import Tool, ToolResult
from mcp.types import TextContent, ToolAnnotations
from pydantic import BaseModel, ConfigDict, PrivateAttr, ValidationError, create_model

from heyaira.auth.provider import caller_of
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.limits import LABEL_CHARACTERS
from heyaira.continuity.redaction import redact
from heyaira.continuity.text import compact_json, storable
from heyaira.store import writes
from heyaira.store.callers import Caller, Scope
from heyaira.store.database import Connection, Row, unavailable
from heyaira.tools.arguments import refusal

Handler = Callable[..., Awaitable[Mapping[str, Any]]]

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


class ContractTool(Tool):
    """A tool whose arguments are the parameters of its function, after the first."""

    _handler: Handler = PrivateAttr()
    _arguments: type[BaseModel] = PrivateAttr()
    _scope: Scope = PrivateAttr()

    @classmethod
    def of(cls, handler: Handler, scope: Scope, meta: Row | None = None) -> "ContractTool":
        fields: dict[str, Any] = {
            name: (each.annotation, ... if each.default is each.empty else each.default)
            for name, each in list(inspect.signature(handler).parameters.items())[1:]
        }
        arguments = create_model(handler.__name__, __config__=ConfigDict(extra="forbid"), **fields)
        tool = cls(
            name=handler.__name__,
            description=" ".join((handler.__doc__ or "").split()),
            parameters=_input_schema(arguments),
            # Writes keep all history, so only the tools that can revoke access are destructive.
            annotations=ToolAnnotations(
                read_only_hint=scope == "read",
                destructive_hint=scope == "admin",
                open_world_hint=False,
            ),
            meta=meta,
            auth=require_scopes("admin") if scope == "admin" else None,
        )
        tool._handler, tool._arguments, tool._scope = handler, arguments, scope
        return tool

    async def run(self, arguments: dict[str, Any]) -> ToolResult:
        started, request = time.perf_counter(), get_http_request()
        caller = caller_of(request)
        try:
            caller.require(self._scope)
            checked = self._check(arguments)
            queue = None if self._scope == "read" else caller.project_id
            async with request.app.state.database.connection(queue=queue) as db:
                if self._scope == "read":
                    result = await self._handler(Read(db, caller), **checked)
                else:
                    result = await self._write(db, caller, checked)
            result = {"project": caller.project, **result}
        except HeyAiraError as error:
            result = error.to_json()
        except Exception:
            _log.exception("tool failed", extra={"tool": self.name})
            result = unavailable("The server failed. Nothing was written.").to_json()
        took = round((time.perf_counter() - started) * 1000, 1)
        outcome = result.get("error", "ok")
        _log.info(
            self.name, extra={"credential": caller.credential, "outcome": outcome, "ms": took}
        )
        # The result is plain JSON already, so the constructor's conversion is skipped.
        return ToolResult.model_construct(
            content=[TextContent(type="text", text=compact_json(result))],
            structured_content=result if outcome == "ok" else None,
            is_error=outcome != "ok",
        )

    def _check(self, arguments: dict[str, Any]) -> Row:
        known = self.parameters["properties"]
        given = {name: v for name, v in arguments.items() if v is not None or name not in known}
        try:
            checked = self._arguments.model_validate(given)
        except ValidationError as error:
            raise refusal(error, known) from None
        return {name: _map_text(value, storable) for name, value in vars(checked).items()}

    async def _write(self, db: Connection, caller: Caller, arguments: Row) -> Mapping[str, Any]:
        redacted: dict[str, None] = {}

        def without_secrets(text: str) -> str:
            text, kinds = redact(text)
            redacted.update(dict.fromkeys(kinds))
            return text

        request_id = arguments.get("request_id")
        arguments = {name: _map_text(value, without_secrets) for name, value in arguments.items()}
        request = None
        if request_id:
            request = writes.Request.of(caller.subject, request_id, [self.name, arguments])
        result = await writes.perform(
            db,
            caller.project_id,
            caller.subject,
            lambda write: self._handler(write, **arguments),
            request,
        )
        if redacted:
            warning = "Credentials were found and replaced before anything was stored."
            result = {
                **result,
                "redacted": list(redacted),
                "warnings": [*result.get("warnings", ()), warning],
            }
        return result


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


def _object(value: Any) -> Row:
    return value if isinstance(value, dict) else {}


def _label(value: Any) -> str | None:
    is_label = isinstance(value, str) and 0 < len(value) <= LABEL_CHARACTERS
    return redact(storable(value))[0] if is_label else None


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [change(text) for text in value]
    return change(value) if isinstance(value, str) else value


def _input_schema(arguments: type[BaseModel]) -> Row:
    """Types, choices and defaults only: every thread pays for each byte."""
    schema = arguments.model_json_schema()
    properties = {}
    for name, full in schema["properties"].items():
        merged = full | full.get("anyOf", [{}])[0]
        properties[name] = {key: merged[key] for key in _SCHEMA_KEYS if merged.get(key) is not None}
        if "items" in merged:
            properties[name]["items"] = {"type": merged["items"]["type"]}
    required = {"required": schema["required"]} if "required" in schema else {}
    return {"type": "object", "properties": properties, **required, "additionalProperties": False}
