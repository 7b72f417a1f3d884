"""Telling the user's words from what Codex, an editor or another agent puts around them."""

import json
import re
from contextlib import suppress

from heyaira.harness.adapters.turns import Turns, string

_NOTICE = (
    r"\s*(?:<(?:subagent_notification|agent_message_board_notification|turn_aborted|hook_prompt"
    r"|codex_internal_context|codex_delegation|heartbeat|environment_context|user_instructions"
    r"|user_shell_command|user_action|skill|teammate-message)[ >]|# AGENTS\.md instructions for )"
)
_BLOCKS = r"(?:<system-reminder>(?>.*?</system-reminder>)\s*)+"
_REMINDER = rf"(?s)\A\s*{_BLOCKS}|{_BLOCKS}\Z"
# An editor puts its context under headings of its own, and the request last.
_BEFORE_THE_REQUEST = r"(?s)\A\s*#[^\n]*:\r?(?=\n).*\n## My request(?: for Codex)?:\s*"
_ANSWERS = "send_user_message_question_reply"
_APPROVAL = r"PLEASE IMPLEMENT THIS PLAN:|A previous agent produced the plan below[^\n]*"


def read_prompt(text: str, turns: Turns) -> None:
    words = re.sub(_REMINDER, "", text).strip() if "<system-reminder>" in text else text
    if "## My request" in words:
        words = re.sub(_BEFORE_THE_REQUEST, "", words)
    if answers := _answers(words):
        for question, answer in answers:
            turns.prompt(answer, replies_to=question, formerly=text * (len(answers) == 1))
    elif approval := re.match(_APPROVAL, words):
        turns.approve(words[approval.end() :], formerly=text)
    elif words.strip() and not re.match(_NOTICE, words):
        turns.prompt(words, formerly=text)
    else:
        turns.disown(text)


def _answers(text: str) -> list[tuple[str, str]]:
    """To questions that the agent asked without waiting."""
    text = text.strip()
    if text.startswith(f"<{_ANSWERS}>"):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            given = json.loads(text.removeprefix(f"<{_ANSWERS}>").removesuffix(f"</{_ANSWERS}>"))
            given = given if isinstance(given, list) else [given]
            return [(string(each.get("question", "")), string(each["answer"])) for each in given]
    return []
