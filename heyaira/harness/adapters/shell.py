"""What a shell line does to files, and the line less the file contents that it carries."""

import re
from pathlib import PurePosixPath

from heyaira.continuity.commands.findings import before_the_failure
from heyaira.continuity.commands.programs import check_name, is_bystander, is_reader
from heyaira.continuity.commands.shell import HEREDOC, Command, commands_in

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
    writer = r"\|\s*(?:sudo\s+)?(?:tee|cat|dd|sponge|base64|patch|git apply|Set-Content|Out-File)\b"
    is_grouped = re.search(r"(?:[;\n]\s*(?:\}|done)|\))\s*>>?\s*(?!&|/dev/)[^\s>]", line)
    into_a_file = "" if is_grouped else rf"(?=>(?!&)|{writer})"
    return re.sub(rf"\b(echo|printf) {_WORDS}{into_a_file}", r"\1 … ", line)


def patched_paths(patch: str) -> tuple[str, ...]:
    return tuple(re.findall(_PATCHED, patch))


def written_paths(line: str, failure: str | None = None) -> list[str]:
    """Of the files that it writes, those that it plainly names. `failure` is what it printed."""
    paths: list[str] = []
    folder = PurePosixPath()
    outputs = re.findall(r""">>?\s*['"]?([^'"\n;&|<>]+)""", _without_heredocs(line))
    commands = commands_in(line)
    for command in commands if failure is None else before_the_failure(commands, failure):
        if command.program == "cd":
            folder /= "".join(command.words[1:2])
        written = _edited_by(command)
        if not check_name(command):
            written += [n for n in command.redirected if any(o.startswith(n) for o in outputs)]
        paths += [str(folder / name) for name in written if name and not name.isdigit()]
    return [path for path in paths if not re.search(r"[$*?`\n]|^[~-]|\.(?:log|out)$", path)]


def only_looks(line: str) -> bool:
    commands = commands_in(line)
    acts = r"(?:^| )(?:-i|-delete|-exec|-X|-o|curl|gh)\b"
    return any(map(is_reader, commands)) and all(
        (is_reader(each) or is_bystander(each))
        and (each.program in ("rg", "grep") or not re.search(acts, " ".join(each.words)))
        for each in commands
    )


def _edited_by(command: Command) -> list[str]:
    arguments = command.words[1:]
    operands = [word for word in arguments if word and not word.startswith("-")]
    in_place = any(re.match(r"-[Enrpz0l]*i|--in-place", word) for word in arguments)
    if command.program in ("sed", "gsed", "perl") and in_place:
        return operands[max(1, arguments.count("-e")) :]
    return operands if command.program == "tee" else []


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
