"""docs/cli.md, from the commands' own help: `python -m heyaira.cli.manual`."""

from collections.abc import Iterator

import click

from heyaira.cli import main

_INTRODUCTION = """\
<!-- Generated from the commands' help by `make docs`. -->

# Command line

`serve`, `migrate`, `project`, `member`, `repo`, `token`, `key`, `grant` and `db` run on the
server's host. They use the database directly, whether or not the server is running. The others run
in a repository. A command that fails prints one message and exits with a status other than 0.

| Variable | Meaning |
|---|---|
| `HEYAIRA_HOME` | The data folder: embedded database, journals, credentials. |
| `HEYAIRA_DATABASE_URL` | An external PostgreSQL, in place of the embedded one. |
| `HEYAIRA_URL`, `HEYAIRA_TOKEN` | A `/mcp` URL and a project token, which count only together. \
Commands that you run prefer them to the repository's connection. Hooks ignore them. |

The server's own settings are in [Deployment](deployment.md#server-settings).
"""


def manual() -> str:
    return "\n".join([_INTRODUCTION, *_sections(click.Context(main, info_name="heyaira"))])


def _sections(context: click.Context) -> Iterator[str]:
    command = context.command
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if (child := command.get_command(context, name)) and not child.hidden:
                if context.parent is None:
                    yield f"## {name}\n"
                yield from _sections(
                    click.Context(child, context, name, terminal_width=100, help_option_names=[])
                )
    else:
        usage = command.get_help(context).removeprefix("Usage: ").replace("Options:\n", "")
        yield f"```text\n{usage}\n```\n"


if __name__ == "__main__":
    print(manual(), end="")
