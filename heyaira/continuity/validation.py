"""Turns an untrusted record, from a caller, a spool file or a batch, into one fit to store."""

import hashlib
import math
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from datetime import datetime
from typing import Any, cast, get_args

from heyaira.continuity import limits
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Local, Record
from heyaira.continuity.redaction import redact
from heyaira.continuity.steps import Action, Result
from heyaira.continuity.text import compact_json, storable, timestamp

SYNCED_KINDS = ("message", "checkpoint", "forget")
STATUSES = ("complete", "partial", "failed", "pending")
PATH_CHARACTERS = 4_096
LIST_ITEMS = 5_000

# Takes a value and the field's name; returns the clean value or raises.
Check = Callable[[Any, str], Any]


def validate(value: object, kinds: Collection[str] = SYNCED_KINDS) -> Record:
    """A copy that is within the limits, free of secrets, NUL and surrogates.

    Raises `invalid_input` or `too_large`, naming the field and never quoting its value. A field
    that the record does not have is refused too, since dropping it would lose data in silence.
    """
    return _checked(value, {kind: _SYNCED[kind] for kind in kinds})


def validate_local(value: object) -> Local:
    """The same for what a journal is given to write. A step's long texts and lists are cut."""
    return cast(Local, _checked(value, _LOCAL))


def _checked(value: Any, kinds: Mapping[str, Check]) -> Record:
    kind = value.get("kind") if isinstance(value, dict) else None
    if not isinstance(kind, str) or kind not in kinds:
        raise _invalid("A record", f"an object whose kind is one of {', '.join(kinds)}")
    record = kinds[kind]({key: each for key, each in value.items() if key != "kind"}, kind)
    if kind in ("checkpoint", "step"):
        _fit(compact_json(record), kind)
    return cast(Record, {"kind": kind, **record})


def refuse_unknown_fields(given: Iterable[object], known: Container[str], record: str) -> None:
    for key in given:
        if key not in known:
            name = clean_text(str(key)[:PATH_CHARACTERS], record)[:100]
            raise HeyAiraError("invalid_input", f"{record}.{name} is not a field of this version.")


def clean_name(value: object, field: str) -> str:
    """An id or a name. Two that differ only in a secret stay different."""
    if not isinstance(value, str) or not value.strip():
        raise _invalid(field, "text that is not blank")
    name = clean_text(value, field, limits.LABEL_CHARACTERS)
    if name == value:
        return name
    digest = hashlib.sha256(value.encode(errors="surrogatepass")).hexdigest()
    return f"{digest[:12]} {name}"[: limits.LABEL_CHARACTERS]


def clean_text(value: object, field: str, limit: int = limits.MESSAGE_BYTES) -> str:
    if not isinstance(value, str):
        raise _invalid(field, "text")
    if len(value) > limit:
        raise HeyAiraError("too_large", f"{field} is over the limit of {limit:,} characters.")
    return redact(storable(value))[0]


def clean_json(value: Any, field: str) -> Any:
    """Any JSON value. A field's name is filtered with its text, since it may mark a secret."""
    if isinstance(value, dict):
        return {clean_text(key, field): _clean_field(key, v, field) for key, v in value.items()}
    if isinstance(value, list):
        return [clean_json(item, field) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise _invalid(field, "JSON, which has no NaN or Infinity")
    return clean_text(value, field) if isinstance(value, str) else value


def _clean_field(key: str, value: Any, field: str) -> Any:
    if not isinstance(value, str):
        return clean_json(value, field)
    opening = f'"{clean_text(key, field)}": "'
    return clean_text(f'{opening}{value}"', field).removeprefix(opening).removesuffix('"')


def _invalid(field: str, expected: str) -> HeyAiraError:
    return HeyAiraError("invalid_input", f"{field} must be {expected}.")


def _fit(text: str, field: str) -> str:
    if len(text) > limits.MESSAGE_BYTES or len(text.encode()) > limits.MESSAGE_BYTES:
        raise HeyAiraError("too_large", f"{field} is over the limit of 2 MB.")
    return text


def _body(value: Any, field: str) -> str:
    if isinstance(value, str):
        value = _fit(storable(value), field)
    return _fit(clean_text(value, field), field)


def _path(value: Any, field: str) -> str:
    return clean_text(value, field, PATH_CHARACTERS)


def clean_time(value: Any, field: str) -> str:
    try:
        moment = datetime.fromisoformat(value)
        if moment.tzinfo:
            return timestamp(moment)
    except (TypeError, ValueError, OverflowError):
        pass
    raise _invalid(field, "a time with its zone, such as 2027-01-02T15:04:05Z")


def _whole_number(least: int, most: int) -> Check:
    def check(value: Any, field: str) -> Any:
        if type(value) is not int or not least <= value <= most:
            raise _invalid(field, f"a whole number from {least:,} to {most:,}")
        return value

    return check


def _cut_text(characters: int) -> Check:
    """Filtered before it is cut, since the filter would not know half a secret."""

    def check(value: Any, field: str) -> Any:
        text = clean_text(value[: limits.MESSAGE_BYTES] if isinstance(value, str) else value, field)
        return text if len(text) <= characters else f"{text[: characters - 1]}…"

    return check


def _first(most: int, inner: Check) -> Check:
    whole = _list(inner)
    return lambda value, field: whole(value[:most] if isinstance(value, list) else value, field)


def _output(value: Any, field: str) -> Any:
    """Filtered together, since a secret such as a private key may span lines."""
    if isinstance(value, list) and value and all(isinstance(line, str) for line in value):
        value = _cut_text(limits.TEXT_CHARACTERS)("\n".join(value), field).split("\n")
    return _first(60, _LINE)(value, field)


def _flag(value: Any, field: str) -> bool:
    if not isinstance(value, bool):
        raise _invalid(field, "true or false")
    return value


def _one_of(*choices: str) -> Check:
    def check(value: Any, field: str) -> Any:
        if value not in choices:
            raise _invalid(field, f"one of {', '.join(choices)}")
        return value

    return check


def _or_null(inner: Check) -> Check:
    return lambda value, field: None if value is None else inner(value, field)


def _list(inner: Check, most: int = LIST_ITEMS) -> Check:
    def check(value: Any, field: str) -> Any:
        if not isinstance(value, list):
            raise _invalid(field, "a list")
        if len(value) > most:
            raise HeyAiraError("too_large", f"{field} is over the limit of {most:,} items.")
        return [inner(item, f"{field}[{index}]") for index, item in enumerate(value)]

    return check


def _object(optional: dict[str, Check] | None = None, /, **required: Check) -> Check:
    known = required | (optional or {})

    def check(value: Any, field: str) -> Any:
        if not isinstance(value, dict):
            raise _invalid(field, "an object")
        refuse_unknown_fields(value, known, field)
        return {
            key: inner(value.get(key), f"{field}.{key}")
            for key, inner in known.items()
            if key in required or value.get(key) is not None
        }

    return check


_COUNT = _whole_number(0, 2**31 - 1)
_POSITION = _whole_number(0, 2**53)
_LINE, _PARAGRAPH = _cut_text(limits.LABEL_CHARACTERS), _cut_text(2_000)
_ROLE = _one_of("user", "assistant")
_QUOTES = _list(
    _object({"label": clean_name}, text=_body, by=_ROLE, at=clean_time, sources=_list(clean_name))
)
_SUMMARY = _object(
    goals=_QUOTES,
    constraints=_QUOTES,
    decisions=_QUOTES,
    blockers=_QUOTES,
    next_steps=_QUOTES,
    progress=_QUOTES,
)
_GIT = _object(
    work_tree=_path,
    repository=_or_null(_path),
    branch=_or_null(_path),
    commit=_or_null(clean_name),
    pushed=_or_null(_flag),
    dirty_paths=_list(_path),
    dirty_total=_COUNT,
)
_SAID: dict[str, Check] = {"id": clean_name, "session": clean_name, "at": clean_time}
_MESSAGE: dict[str, Check] = _SAID | {
    "agent": clean_name,
    "role": _ROLE,
    "status": _one_of(*STATUSES),
    "revision": _COUNT,
    "text": _body,
}
_MESSAGE_MAY_HAVE: dict[str, Check] = {"run": clean_name, "progress": _flag}
_PLAN_ITEM = _object(
    key=_PARAGRAPH,
    text=_PARAGRAPH,
    status=_one_of("pending", "in_progress", "completed", "dropped", "unchanged"),
)
_CHECK = {"program": _LINE, "passed": _or_null(_flag), "failing": _first(200, _LINE)}
_COMMITS = _first(50, _object(id=_LINE, subject=_LINE))
_CHANGES = _object(
    request=_or_null(clean_name),
    edited=_list(_path),
    edited_total=_COUNT,
    commits=_COMMITS,
    pushed=_flag,
)
_ACTIVITY = _object(
    {"check": _object(**_CHECK, edited_since=_list(_path), is_earlier=_flag), "stopped": _LINE},
    plan=_list(_PLAN_ITEM),
    plan_is_earlier=_flag,
    edits_since_plan=_COUNT,
    changes=_CHANGES,
    unapplied=_list(_path),
    earlier=_list(_CHANGES),
)
_STEP_MAY_HAVE: dict[str, Check] = {
    "run": clean_name,
    "position": _POSITION,
    "purpose": _LINE,
    "exit_status": _whole_number(-(2**32), 2**32),
    "paths": _first(400, _cut_text(1_000)),
    "plan": _first(100, _PLAN_ITEM),
    "replaces_plan": _flag,
    "check": _object(**_CHECK),
    "lines": _output,
    "commits": _COMMITS,
    "pushed": _flag,
}
_SYNCED = {
    "message": _object(_MESSAGE_MAY_HAVE, **_MESSAGE),
    "checkpoint": _object(
        {
            "activity": _ACTIVITY,
            "running": _object(pid=_COUNT, started=_POSITION),
            "continues": _object(session=clean_name, last_prompt=clean_name, request=clean_name),
            "dismissed": _flag,
            "git": _GIT,
            "run": clean_name,
            "receipt": clean_name,
            "shared": _flag,
        },
        **_SAID,
        agent=clean_name,
        machine=clean_name,
        summary=_SUMMARY,
    ),
    "forget": _object(id=clean_name, scope=_one_of("message", "session"), at=clean_time),
}
_LOCAL = {
    "message": _object(
        _MESSAGE_MAY_HAVE | {"position": _POSITION, "replies_to": _PARAGRAPH, "is_plan": _flag},
        **_MESSAGE,
    ),
    "step": _object(
        _STEP_MAY_HAVE,
        **_SAID,
        agent=clean_name,
        revision=_COUNT,
        action=_one_of(*get_args(Action)),
        result=_one_of(*get_args(Result)),
        subject=_PARAGRAPH,
    ),
    "rewind": _object(**_SAID, undone=_list(clean_name, 100_000)),
    "run": _object({"branch": clean_name}, **_SAID, agent=clean_name),
    "finish": _object(**_SAID, status=_one_of(*STATUSES)),
}
