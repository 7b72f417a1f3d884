"""Telling the user's words from what Claude Code writes in their name."""

import re

# What Claude Code or an editor writes in the user's name.
_INJECTED = re.compile(
    r"\s*<(command-(name|message)|local-command-\w+|bash-(input|stdout|stderr)|task-notification"
    r"|system-reminder|user-prompt-submit-hook|ide_\w+)>"
)
# A command that goes to the model begins with its message; a local one, with its name.
_COMMAND_WITH_WORDS = re.compile(
    r"<command-message>[^<]*</command-message>\s*<command-name>([^<]+)</command-name>\s*"
    r"<command-args>(.+)</command-args>",
    re.DOTALL,
)


def typed(texts: list[str]) -> str:
    """The user's own words."""
    kept = []
    for text in texts:
        if command := _COMMAND_WITH_WORDS.match(text):
            kept.append(f"{command[1]} {command[2]}")
        elif not _INJECTED.match(text):
            kept.append(text)
    return "\n".join(kept)
