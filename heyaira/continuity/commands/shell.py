"""A shell line as the simple commands that it runs, without their wrappers."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

_DEEPEST = 9
HEREDOC = r"""(?<!<)<<-?[ \t]*['"\\]?((?<=['"])[^'"\s][^'"\n]*(?=['"])|[A-Za-z_][\w.-]*)['"]?"""
_SUBSTITUTION = r"\$\((?>(?:[^()]|\([^()]*\))*)\)"
_QUOTED = r"""'([^']*)'|"((?>(?:[^"\\]|\\.)*))"|\\(.)"""
_TOKEN = (
    r"(?s)#[^\n]*|\\\n|(?P<redirection>[0-9&]?(?:>[>&|]?|<+))|(?P<operator>&&|\|[|&]?|[;&\n])"
    rf"""|(?P<bracket>[()])|(?P<word>(?>(?:{_SUBSTITUTION}|{_QUOTED}|[^\s;&|()<>])+))"""
)
# These are matched against the start of a command, and followed by the command that they run.
_WRAPPER = (
    r"(?:env|time|timeout|nice|sudo|nohup|command(?! -[vV])|exec|stdbuf|xargs|xvfb-run|cross-env"
    r"|npx|bunx|uvx|(?:uv|poetry|pipenv|pdm|pipx|pixi|conda|mamba|rye|coverage) run|nix develop"
    r"|dotenv|corepack|fvm|xcrun|(?:\S*/)?sail|(?:bundle|npm|pnpm|yarn|bun|mise|asdf|rbenv)"
    r"(?: -\S+(?: \S+)?)? (?:exec|dlx|x)|(?P<container>(?:docker|podman)(?:.compose)?"
    r"(?: -\S+ \S+)* (?:exec|run))|if|elif|then|else|do)(?= )"
)
_OPTION_WITH_VALUE = (
    r"-[CFefjnpuvw]|-pl|--(?:with|python|extra|group|project|directory|package|from|env(?:-file)?"
    r"|filter|prefix|cwd|dir|workspace|name|user|workdir|volume|signal|manifest-path|network|platform)"
)


class Command(NamedTuple):
    words: list[str]
    redirected: dict[str, str]  # by operator, a file or a heredoc's text
    before: str  # the operators on either side; a new line is `;`
    after: str
    subshell: str  # such as `4/20/`, which begins with that of each subshell around it
    has_time_limit: bool = False

    @property
    def program(self) -> str:
        return re.split(r"[/\\]", self.words[0])[-1].removesuffix(".exe")

    @property
    def outputs(self) -> list[str]:
        """The files that its output goes to."""
        files = [name for sign, name in self.redirected.items() if sign.endswith((">", "|"))]
        return files + self.words[1:] * (self.program == "tee")


def commands_in(line: str) -> list[Command]:
    commands: list[Command] = []
    # A group's status is lost in a pipe, like a single command's.
    pipes_group = re.search(r"\) *(?:2>&1 *)?\|(?!\|)", line)
    for command in map(_apart, _simple_commands(line)) if pipes_group else _simple_commands(line):
        words = _unwrapped(command.words) or [":"]
        command = command._replace(words=words, has_time_limit="timeout" in command.words)
        scripts = [b for a, b in pairwise(command.words[:4]) if re.fullmatch("-[a-z]*c", a)]
        if command.program in ("sh", "bash", "zsh") and (inner := commands_in("".join(scripts))):
            if command.after == "|":
                inner = [_apart(each) for each in inner]
            inner[0] = inner[0]._replace(before=command.before)
            inner[-1] = inner[-1]._replace(
                after=command.after, redirected=command.redirected | inner[-1].redirected
            )
            own = f"{command.subshell}sh{len(commands)}/"
            commands += [each._replace(subshell=own + each.subshell) for each in inner]
        else:
            commands.append(command)
    return commands


def operands(words: list[str]) -> list[str]:
    """The arguments that are neither options, their values, nor settings."""
    return [
        word
        for previous, word in pairwise(words)
        if re.fullmatch(r"[^-+=][^=]*", word) and not re.fullmatch(_OPTION_WITH_VALUE, previous)
    ]


def decisive(commands: list[Command]) -> list[Command]:
    """The commands that must all have succeeded if the line's exit status is 0."""
    options = " ".join(" ".join(each.words) for each in commands if each.program == "set")
    found: list[Command] = []
    for command in reversed(commands):
        if command.after == "|" and "pipefail" not in options:
            continue
        if command.after not in ("", "&&", "|") or command.before == "||":
            break
        found.append(command)
    return found


def echoed_by(commands: list[Command]) -> set[str]:
    return {" ".join(each.words[1:]) for each in commands if each.program == "echo"}


def _apart(command: Command) -> Command:
    return command._replace(after=";") if command.after == "&&" else command


def _simple_commands(line: str) -> Iterator[Command]:
    line, heredocs = _without_heredocs(line.replace("\0", ""))
    words: list[str] = []
    redirected: dict[str, str] = {}
    before = sign = subshell = ""
    brackets: list[int] = []
    for token in re.finditer(_TOKEN, line.rstrip("; \t\n")):
        if token["bracket"]:
            brackets = [*brackets[:_DEEPEST], token.start()] if token[0] == "(" else brackets[:-1]
        elif token["word"] and token[0] not in ("{", "}"):
            # A word such as "$(cat <<EOF … EOF)" is the heredoc's text.
            heredoc = re.search(r"\0(\d+)\0", token[0])
            unquoted = re.sub(f"(?s){_QUOTED}", r"\1\2\3", token[0])
            word = heredocs[int(heredoc[1])] if heredoc else unquoted
            if sign:
                redirected[sign], sign = word, ""
            else:
                words.append(word)
                subshell = "".join(f"{at}/" for at in brackets)
        elif token["redirection"]:
            sign = token[0]
        elif token["operator"] and (words or redirected):
            after = {"\n": ";", "|&": "|"}.get(token[0], token[0])
            yield Command(words, redirected, before, after, subshell)
            words, redirected, before, sign = [], {}, after, ""
    if words or redirected:
        yield Command(words, redirected, before, "", subshell)


def _without_heredocs(line: str) -> tuple[str, list[str]]:
    """The line with a number between NULs for each heredoc, and their texts."""
    rows = line.split("\n")
    last_seen = {row.strip(): number for number, row in enumerate(rows)}
    kept: list[str] = []
    heredocs: list[str] = []
    delimiter = ""
    body: list[str] = []
    for number, row in enumerate(rows):
        if delimiter and row.strip() == delimiter:
            heredocs.append("\n".join(body))
            delimiter, body = "", []
        elif delimiter:
            body.append(row)
        elif (start := re.search(HEREDOC, row)) and last_seen.get(start[1], 0) > number:
            delimiter = start[1]
            kept.append(f"{row[: start.start()]}<\0{len(heredocs)}\0{row[start.end() :]}")
        else:
            kept.append(row)
    return "\n".join(kept), heredocs


def _unwrapped(words: list[str]) -> list[str]:
    start, is_wrapped, names_container = 0, False, False
    while start < len(words):
        word = words[start]
        if wrapper := re.match(_WRAPPER, " ".join(words[start : start + 8])):
            start += wrapper[0].count(" ")
            is_wrapped, names_container = True, bool(wrapper["container"])
        elif is_wrapped and re.match(r"-|[0-9.]+[smh]?$", word):
            start += bool(re.fullmatch(_OPTION_WITH_VALUE, word))
        elif names_container:
            names_container = False
        elif not re.match(r"\w+=", word):
            break
        start += 1
    return words[start:]
