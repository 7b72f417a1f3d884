"""Whether a text holds a fact. The same rules judge every text."""

import json
import re

from smoke.quality.takeover.checks import Check
from smoke.quality.takeover.facts import Fact, Kind

_START = 60  # a longer text counts by this many characters
_ESCAPES = re.compile(r'(?:\\(?:["\\/nrt]|u[0-9a-fA-F]{4}))+')
_VERDICT = re.compile(
    r"\b(?:(?P<passed>pass(?:ed|es)?|ok|succeeded|exit(?: code| status)? 0)"
    r"|fail(?:ed|s|ing)?|exit(?: code| status)? [1-9]\d*)\b",
    re.IGNORECASE,
)


class Text:
    def __init__(self, text: str, folder: str) -> None:
        self._folder = folder
        forms = (text, _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text))
        self._flat = [_flatten(form) for form in forms]
        self._lines = [_flatten(line) for form in forms for line in form.split("\n")]

    def holds(self, fact: Fact) -> bool:
        if isinstance(fact.value, Check):
            return self._holds_check(fact.value)
        if fact.kind in (Kind.TURN_FILE, Kind.THREAD_FILE):
            start = rf"(?<![\w./-])(?:{re.escape(self._folder)}/|\./)?"
            return self._has(rf"{start}{re.escape(fact.value)}(?![\w/-]|\.\w)")
        return self._holds_words(fact.value)

    def _holds_words(self, words: str) -> bool:
        words = _flatten(words)
        end = r"(?!\w)" if len(words) <= _START else ""
        return self._has(rf"(?<!\w){re.escape(words[:_START].rstrip())}{end}")

    def _holds_check(self, check: Check) -> bool:
        """A line names the program with the true verdict, or the output's first failure shows."""
        program = re.compile(rf"\b(?:{'|'.join(map(re.escape, check.programs))})(?![\w-]|:\w)")
        lines = [line for line in self._lines if program.search(line)]
        if lines and check.first_failure and self._holds_words(check.first_failure):
            return True
        verdicts = (_VERDICT.search(line.replace(_flatten(check.command), "")) for line in lines)
        return any(bool(verdict["passed"]) == check.passed for verdict in verdicts if verdict)

    def _has(self, pattern: str) -> bool:
        return any(re.search(pattern, form) for form in self._flat)


def _flatten(text: str) -> str:
    return " ".join(text.split())
