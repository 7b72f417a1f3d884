"""The tool calls in the JavaScript that a model gives to `exec`, as far as they are spelled out."""

import re
from contextlib import suppress
from typing import Any

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|((?:String\.raw)?`(?>(?:[^`\\]|\\.)*)`|"(?>(?:[^"\\\n]|\\.)*)\""""
    r"""|'(?>(?:[^'\\\n]|\\.)*)'|[\w$]+|\S)""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def calls_in(source: str) -> list[tuple[str, Any]]:
    """Each tool's name and its argument. What only running the script would tell is None."""
    script = _Script(source)
    calls = []
    for at, token in enumerate(script.tokens):
        with suppress(IndexError, RecursionError):
            ahead = script.tokens[at + 1 : at + 4]
            if token in ("const", "let", "var") and ahead[1] == "=":
                script.names[ahead[0]] = script.value(at + 3)[0]
            elif token == "tools" and ahead[::2] == [".", "("]:
                calls.append((ahead[1], script.value(at + 4)[0]))
    return calls


class _Script:
    def __init__(self, source: str) -> None:
        self.tokens: list[str] = [*filter(None, _TOKEN.findall(source)), ";"]
        self.names: dict[str, Any] = {}

    def value(self, at: int) -> tuple[Any, int]:
        """The value that begins at a token, and the token after it."""
        token, end = self.tokens[at], at + 1
        value = int(token) if token.isdecimal() else self.names.get(token)
        if token in _CLOSERS:
            value, end = self._members(at)
        elif len(token) > 1 and token[-1] in "\"'`":
            value = _text(token)
        if self.tokens[end] == "+":
            more, end = self.value(end + 1)
            return value + more if type(value) is type(more) is str else None, end
        if self.tokens[end : end + 2] == [".", "join"] and isinstance(value, list):
            given, end = self._members(end + 2)
            between = given[0] if given else ","
            are_texts = all(isinstance(each, str) for each in [between, *value])
            return between.join(value) if are_texts else None, end
        return None if self.tokens[end] in (".", "(", "[", "?") else value, end

    def _members(self, at: int) -> tuple[Any, int]:
        opener, at = self.tokens[at], at + 1
        members = []
        while (key := self.tokens[at]) != _CLOSERS[opener]:
            value, at = self.value(at + 2 if self.tokens[at + 1] == ":" else at)
            members.append((key.strip("\"'"), value))
            while self.tokens[at] not in (",", _CLOSERS[opener]):
                at = self._members(at)[1] if self.tokens[at] in _CLOSERS else at + 1
            at += self.tokens[at] == ","
        return dict(members) if opener == "{" else [value for _, value in members], at + 1


def _text(literal: str) -> str | None:
    if literal.endswith("`") and re.search(r"(?<!\\)\$\{", literal):
        return None
    if literal.startswith("String.raw"):
        return literal.removeprefix("String.raw")[1:-1]
    return _ESCAPE.sub(
        lambda m: _ESCAPED.get(m[3], m[3]) if m[3] else chr(int(m[1] or m[2], 16)), literal[1:-1]
    )
