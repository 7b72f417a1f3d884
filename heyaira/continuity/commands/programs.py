"""What kind of program a command runs."""

import re
from itertools import pairwise

from heyaira.continuity.commands.shell import Command, operands

_CHECKERS = (
    r"py\.?test|unittest|doctest|tox|nox|mypy|(?:based)?pyright|flake8|pylint|pyflakes|bandit"
    r"|py_compile|compileall|pre-commit|jest|vitest|mocha|ava|jasmine|(?:vue-)?tsc|tsgo|svelte-check"
    r"|[a-z-]*lint|lint-[a-z]+|staticcheck|gotestsum|ginkgo|ctest|clang-tidy|cppcheck|shellcheck"
    r"|rspec|rubocop|cucumber|phpunit|pest|phpstan|psalm|phpcs|prove|bats|busted|sphinx-build"
    r"|g?cc|[gc]\+\+|clang(?:\+\+)?|rustc|javac|kotlinc|swiftc|ghc|msbuild|xcodebuild|webpack"
    r"|paratest|behat|standardrb|brakeman|detekt|pyrefly"
)
# Any operand of these may name a check. The first few build when they are given none.
_BUILDERS = r"g?make|ninja"
_TASK_RUNNERS = (
    rf"{_BUILDERS}|just|task|rake|mvnw?|gradlew?|sbt|mill|ant|lein|invoke|mage|nx|turbo|lerna"
)
# The first operand of these says what they do.
_TOOLCHAINS = (
    r"npm|pnpm|yarn|bun|deno|mise|composer|poe|uv|poetry|hatch|pdm|pixi|go|cargo|dotnet|swift|mix"
    r"|zig|dart|flutter|bazel(?:isk)?|buck2?|stack|cabal|dune|meson|cmake|rails|ruff|ty|biome|vite"
    r"|next|nuxt|astro|ng|playwright|cypress|docker|podman|terraform|tofu|helm|buf|nix|forge|mkdocs"
    r"|django-admin|black|isort|prettier|rustfmt|artisan|pint|melos"
    r"|react-scripts|fastlane"
)
_RUNS_A_PACKAGE = r"(?:pnpm|yarn|bun) (?:turbo|nx|lerna|biome|prettier|playwright|vite|next)"
_INTERPRETERS = r"python[0-9.]*|py|node|tsx|ts-node|ruby|perl|php|(?:ba|z)?sh|pwsh"
_CHECK_WORD = (
    r"(?:unit|nex|doc)?tests?|specs?|e2e|(?:type)?checks?|lint|verify|validate|vet|clippy|credo"
    r"|analy[sz]e|dialyzer|build|compile|assemble|ci|coverage|smoke"
)
# Any program's subcommand of this name is a check, unless the program takes names of files.
_CHECK_ACTION = r"check|validate|verify|lint"
_TAKES_NAMES = r"git|mkdir|rmdir|rm|cp|mv|ln|touch|stat|file|du|which|type|man|pgrep|pkill"
_CHORE_WORD = r"clean|install|setup|watch|serve|dev|gen|generate|create|update|seed|deploy"
_ONLY_ASKS = r"--(?:version|help|collect-only|co|list(?:-?[tT]ests)?|dry-run|init|show-?[cC]onfig)"
_READERS = (
    r"cat|bat|nl|head|tail|less|more|sed|g?awk|cut|sort|uniq|tr|wc|[efz]?grep|rg|ag|ack|diff|cmp"
    r"|comm|jq|yq|xxd|od|hexdump|strings|find|fd|ls|tree|printenv|env|curl|Get-Content"
    r"|tac|rev|zcat|paste|column|base64|kubectl (?:get|describe)"
    r"|git (?:diff|show|log|grep|blame|cat-file)|gh (?:api|run|issue)"
)
_BYSTANDERS = (
    r"cd|pushd|popd|echo|printf|export|set|source|\.|:|true|sleep|tee|test|\[\[?|for|done|fi"
)


def check_name(command: Command) -> str | None:
    """The program, and the task if it runs one, of a command that is a check."""
    program, words = command.program, command.words
    if any(re.fullmatch(_ONLY_ASKS, word) for word in words):
        return None
    if re.fullmatch(_CHECKERS, program):
        return None if words[1:2] in (["install"], ["help"], ["version"]) else program
    own = words[: words.index("--", 1)] if "--" in words[1:] else words
    arguments = operands([re.sub("^--targets?=", "", word) for word in own])
    flags = [word for word in words if word in ("--test", "--check", "--build")]
    if re.fullmatch(_TASK_RUNNERS, program):
        if re.fullmatch(_BUILDERS, program) and "-n" in words:
            return None
        left_out = {task for option, task in pairwise(words) if option in ("-x", "--exclude-task")}
        arguments = [task for task in arguments if task not in left_out]
        builds = ("all", "package", "install") if program.startswith("mvn") else ("all",)
        tasks = [task for task in arguments if _names_a_check(task) or task in builds]
        is_default = not arguments and re.fullmatch(_BUILDERS, program)
        return " ".join([program, *tasks[:3]]) if tasks or is_default else None
    if re.fullmatch(_RUNS_A_PACKAGE, " ".join(words[:2])):
        return check_name(command._replace(words=words[1:]))
    if re.fullmatch(_TOOLCHAINS, program):
        return _toolchain_check(program, arguments, flags)
    if re.fullmatch(_INTERPRETERS, program):
        if flags:
            return f"{program} {flags[0]}"
        if not arguments or {"-c", "-e", "-"} & set(words[1:3]):
            return None
        path, *rest = words[words.index(arguments[0], 1) :]
        script = command._replace(words=[path if path.startswith("/") else f"./{path}", *rest])
        return None if re.fullmatch(_INTERPRETERS, script.program) else check_name(script)
    # A script in a temporary folder is an experiment, and no check of the project's.
    if re.search(r"[/\\]", words[0]) and not re.match(r"/(?:tmp|usr|bin)/", words[0]):
        if _names_a_check(program):
            return program
        if arguments and re.fullmatch(_CHECK_WORD, arguments[0]):
            return f"{program} {arguments[0]}"
    takes_names = re.fullmatch(_TAKES_NAMES, program) or is_reader(command) or is_bystander(command)
    if re.fullmatch(rf"[\w.-]+ (?:{_CHECK_ACTION})", " ".join(words[:2])) and not takes_names:
        return " ".join(words[:2])
    return None


def always_complains(command: Command) -> bool:
    """Whether it is a known tool, none of which fails without a word. A script may."""
    is_known = re.fullmatch(f"{_CHECKERS}|{_TOOLCHAINS}", command.program)
    return bool(is_known) and not {"run", "-s", "--silent", "--quiet", "-q"} & set(command.words)


def git_action(command: Command) -> str:
    """Such as `commit`; empty if the command is not Git's."""
    return "".join(operands(command.words)[:1]) if command.program == "git" else ""


def is_reader(command: Command) -> bool:
    """Whether it prints files or data, which are never kept."""
    with_action = " ".join([command.program, *operands(command.words)[:1]])
    return any(re.fullmatch(_READERS, name) for name in (command.program, with_action))


def edits_in_place(command: Command) -> bool:
    in_place = any(map(re.compile(r"-[Enrpzl\d]*i[Eenprz]*\b|--in-place").match, command.words))
    return command.program in ("sed", "gsed", "perl", "ruby") and in_place


def is_bystander(command: Command) -> bool:
    """Whether it prints nothing but what the line itself says."""
    return bool(re.fullmatch(_BYSTANDERS, command.program))


def _toolchain_check(program: str, arguments: list[str], flags: list[str]) -> str | None:
    if arguments[:1] in (["workspace"], ["workspaces"]):
        arguments = arguments[2:]
    action, task = [*arguments, "", ""][:2]
    if action in ("run", "run-script", "task") and program not in ("go", "cargo", "docker"):
        return f"{program} {action} {task}" if _names_a_check(task) else None
    if _names_a_check(action) and (program, action) != ("npm", "ci"):
        return f"{program} {action}"
    if flags and program not in ("docker", "podman"):
        return f"{program} {action if action in ('fmt', 'format') else flags[0]}"
    return None


def _names_a_check(name: str) -> bool:
    """Whether a task or script is named as one: `test:ci`, `run_checks.sh`, `testDebug`."""
    parts = [part.lower() for part in re.findall(r"e2e|[A-Z]?[a-z]+", name)]
    return (
        bool(re.fullmatch(r"[\w:.-]{1,60}", name))
        and any(re.fullmatch(f"{_CHECK_WORD}|{_CHECKERS}", part) for part in parts)
        and not re.fullmatch(_CHORE_WORD, parts[0])
    )
