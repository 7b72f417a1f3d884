"""Whether a shell line only looks, and the line less the file contents that it carries."""

import re

from heyaira.continuity.commands.edits import edited_by
from heyaira.continuity.commands.programs import edits_in_place, is_bystander, is_reader
from heyaira.continuity.commands.shell import HEREDOC, commands_in

_QUOTED = r"""\$?'[^']*'|"(?>(?:[^"\\]|\\[\s\S])*)\""""
_WORDS = rf"""(?>(?:{_QUOTED}|\\[\s\S]|[^\n;&|<>'"\\])+)"""
_PATCH = r"(?s)\*\*\* Begin Patch.*?(?:\*\*\* End Patch|\Z)"
_HERE_STRING = r"""(?s)@(['"])\r?\n.*?(?:\n\1@|\Z)"""  # PowerShell's heredoc
_PATCHED = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$"


def without_bodies(line: str) -> str:
    line = re.sub(_PATCH, "…", _without_heredocs(line))
    line = re.sub(_HERE_STRING, "…", line)
    line = re.sub(rf"\\.|(?<!\S)#.*|(-[a-z]*m\s*)?({_QUOTED})", _on_one_line, line)
    line = re.sub(rf"(<<<\s*|-Value )(?:{_QUOTED}|\S+)", r"\1…", line)
    line = re.sub(rf"\b(?:g?sed|perl|ruby) {_WORDS}", _without_script, line)
    writer = r"\|\s*(?:sudo\s+)?(?:tee|cat|dd|sponge|base64|patch|git apply|Set-Content|Out-File)\b"
    is_grouped = re.search(r"(?:[;\n]\s*(?:\}|done)|\))\s*>>?\s*(?!&|/dev/)[^\s>]", line)
    into_a_file = "" if is_grouped else rf"(?=(?<! 2)>(?!&| ?/dev/null)|{writer})"
    return re.sub(rf"\b(echo|printf|g?sed(?! -i …)|g?awk) {_WORDS}{into_a_file}", r"\1 … ", line)


def patched_paths(patch: str) -> tuple[str, ...]:
    return tuple(re.findall(_PATCHED, patch))


def only_looks(line: str) -> bool:
    commands = commands_in(line)
    acts = r"(?:^| )(?:-i|-delete|-exec|-X|-o|curl|gh)\b"
    return any(map(is_reader, commands)) and all(
        (is_reader(each) or is_bystander(each))
        and (each.program in ("rg", "grep") or not re.search(acts, " ".join(each.words)))
        for each in commands
    )


def _without_script(found: re.Match[str]) -> str:
    """An edit in place quotes the old text and the new."""
    [command, *_] = commands_in(found[0])
    if not edits_in_place(command):
        return found[0]
    return " ".join([command.program, "-i …", *edited_by(command)]) + " " * found[0].endswith(" ")


def _without_heredocs(line: str) -> str:
    kept: list[str] = []
    delimiters: list[str] = []
    for row in line.split("\n"):
        if not delimiters:
            kept.append(row)
            delimiters = re.findall(HEREDOC, row)
        elif row.strip("\t\r") == delimiters[0]:
            del delimiters[0]
    return "\n".join(kept)


def _on_one_line(quoted: re.Match[str]) -> str:
    """Text of several lines is a file or a script, unless it is a commit's message.

    A script of one line that writes a file holds that file.
    """
    option, text = quoted[1] or "", quoted[2]
    if not text or not re.search(r"\n|\b(?:write|append|file_put)\w*\(", text):
        return quoted[0]
    first = text.partition("\n")[0] if option and "<<" not in text else text[-1]
    return f"{option}{first}…{text[-1]}"
