"""Telling the user's words from what Claude Code, an editor or another agent puts around them."""

import re

from heyaira.harness.adapters.turns import Turns

_FIRST_KNOWN = (
    r"command-(?:name|message)|local-command-\w+|bash-(?:input|stdout|stderr)|task-notification"
)
_FIRST_CONTEXT = r"system-reminder|user-prompt-submit-hook|ide_\w+"
# A text that opens so is not the user's at all.
_NOTICE = (
    rf"\s*(?:<(?:{_FIRST_KNOWN})>|(?:Another Claude|A peer) session sent a message"
    r"|Stop hook feedback:|This session is being continued from a previous conversation)"
)
# These may stand before or after the user's words.
_CONTEXT = (
    rf"{_FIRST_CONTEXT}|(?:teammate|agent|cross-session|non-user)-message|task-notification"
    r"|system-note|channel(?= source=)|coordinator-task|webhook-payload|mcp-resource"
    r"|launch-selected-element|preview-annotation-context|artifact-view-context"
)
_BLOCK = rf"(?s)<({_CONTEXT})(?:\s[^<>]*)?>.*?(?:</\1>|\Z)"
# A command that goes to the model begins with its message; a local one, with its name.
_COMMAND = (
    r"(?s)<command-message>[^<]*</command-message>\s*<command-name>([^<]+)</command-name>\s*"
    r"(?:<command-args>(.*)</command-args>)?"
)
# What Claude Code sends when the user approves a plan and has the context cleared.
_APPROVAL = "Implement the following plan:\n"
_AFTER_THE_PLAN = "If you need specific details from before exiting plan mode"
_FEEDBACK = "User feedback on this plan: "


def read_prompt(texts: list[str], turns: Turns) -> None:
    words, formerly = typed(texts), formerly_typed(texts)
    if words.startswith(_APPROVAL):
        plan, _, feedback = words.removeprefix(_APPROVAL).partition(_FEEDBACK)
        turns.approve(plan.partition(_AFTER_THE_PLAN)[0], feedback, formerly=formerly)
    elif words.strip():
        turns.prompt(words, formerly=formerly)
    else:
        turns.disown(formerly)


def typed(texts: list[str]) -> str:
    """The user's own words."""
    return "\n".join(filter(None, map(_own_words, texts)))


def formerly_typed(texts: list[str]) -> str:
    """What release 0.1.0 took for them, where that differs."""
    return "\n".join(
        text
        for text in texts
        if not text.lstrip().startswith("<")
        or not re.match(rf"\s*<(?:{_FIRST_KNOWN}|{_FIRST_CONTEXT})>", text)
    )


def _own_words(text: str) -> str:
    if "<" in text:
        bare = re.sub(_BLOCK, _unless_mentioned, text)
        if command := re.match(_COMMAND, bare.lstrip()):
            return f"{command[1]} {command[2] or ''}".strip()
        if bare != text and not re.match(_NOTICE, text):
            text = bare.strip()
        text = re.sub(r"</?user-memory-input>", "", text)
    return "" if re.match(_NOTICE, text) else text


def _unless_mentioned(block: re.Match[str]) -> str:
    """A tag in the middle of a sentence is one that the user is talking about."""
    before, after = block.string[: block.start()], block.string[block.end() :]
    if not block[0].endswith(f"</{block[1]}>"):
        return block[0] if before.strip() else ""
    opens_a_line = before.rstrip(" ")[-1:] in ("", "\n", ">")
    return "" if opens_a_line or after.lstrip()[:1] in ("", "<") else block[0]
