"""The files that a shell line changes."""

import re
from itertools import pairwise
from pathlib import PurePosixPath

from heyaira.continuity.commands.findings import before_the_failure
from heyaira.continuity.commands.programs import check_name, edits_in_place, git_action
from heyaira.continuity.commands.shell import Command, commands_in

# Each is matched against a whole command, and ends where the files that it changes begin.
_CHANGES_FILES = (
    r"(?:rm|mv|cp|touch(?! -[dtr] )|git (?:mv|rm|restore)|git checkout (?:\S+ )?--"
    r"|black|isort|rustfmt|(?:ruff|mix|dart|deno|zig) (?:format|fmt)|clang-format(?=.* -i )"
    r"|(?:biome \w+|\w+fmt|gofumpt|goimports|prettier)(?=.* (?:-l?w|--write) )) "
)
_CHANGES_NOTHING = {"--dry-run", "--check", "--diff", "--help", "--cached"}
_OPTION_WITH_VALUE = r"-local|--(?:config|ignore-path|log-level|parser|source|edition|line-length)"
_NOT_THE_WORK = (
    r"[$`{\n]|^[~-]|\.(?:log|out)$|^(?:build|dist|target)(?:/\*)?$"
    r"|(?:^|/)(?:node_modules|__pycache__|\.\w+_cache|\.venv|\.git)(?:/|$)"
)


def written_paths(line: str, failure: str | None = None) -> list[str]:
    """Of the files that it changes, those that it plainly names. `failure` is what it printed."""
    paths: list[str] = []
    folders = {"": [PurePosixPath()]}  # by subshell, those that it has been in
    commands = commands_in(line)
    for command in commands if failure is None else before_the_failure(commands, failure):
        around = max(filter(command.subshell.startswith, folders), key=len)
        visited = folders[around]
        if command.program == "popd" or command.words == ["cd", "-"]:
            folders[command.subshell] = visited[:-1] or visited
        elif command.program in ("cd", "pushd"):
            folders[command.subshell] = [*visited, visited[-1] / [*command.words, "~"][1]]
        names = edited_by(command) + ([] if check_name(command) else command.outputs)
        paths += [str(visited[-1] / name) for name in names if re.match(r"(?!\d*$)[^-~]", name)]
    return [path for path in paths if not re.search(_NOT_THE_WORK, path)]


def edited_by(command: Command) -> list[str]:
    if edits_in_place(command):
        return _after_the_script(command.words)
    words, folder = [command.program, *command.words[1:]], ""
    if words[:2] == ["git", "-C"] and words[2:]:
        folder = words[2]
        del words[1:3]
    start = re.match(_CHANGES_FILES, " ".join([*words, ""]))
    only_unstages = "--staged" in words and "--worktree" not in words
    is_dry = only_unstages or (git_action(command) and "-n" in words)
    if not start or is_dry or _CHANGES_NOTHING.intersection(words):
        return []
    names = [
        word
        for previous, word in pairwise(words[start[0].count(" ") - 1 :])
        if word and not word.startswith("-") and not re.fullmatch(_OPTION_WITH_VALUE, previous)
    ]
    if start[0].endswith(("cp ", "mv ")) and names:
        *sources, target = names
        is_folder = len(sources) > 1 or target.endswith(("/", "."))
        made = [f"{target}/{PurePosixPath(name).name}" for name in sources]
        names = sources * start[0].endswith("mv ") + (made if is_folder else [target])
    return [str(PurePosixPath(folder, name)) for name in names]


def _after_the_script(words: list[str]) -> list[str]:
    gives_script = re.compile(r"-\w*[ef]$|--expression|--file$").match
    names = [
        word
        for previous, word in pairwise(words)
        if word
        and not word.startswith("-")
        and not (gives_script(previous) and "=" not in previous)
        and not (previous == "-i" and re.fullmatch(r"\.\w+", word))  # a backup's ending
    ]
    return names if any(map(gives_script, words)) else names[1:]
