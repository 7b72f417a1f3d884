"""`heyaira doctor`: whether this repository's threads are being recorded and can be continued."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import click

from heyaira.cli.output import json_option, print_json
from heyaira.cli.repo.settling import binding_advice, repository_standing
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import FORMAT
from heyaira.continuity.text import ago, printable
from heyaira.harness.adapters import adapter, config_files
from heyaira.harness.adapters.protocol import Entry, Obstacle
from heyaira.harness.hooks.health import hook_health
from heyaira.harness.setup import places, registration
from heyaira.harness.setup.records import (
    is_of_earlier_release,
    load_records,
    name_of,
    registered_harnesses,
)
from heyaira.journal import spool
from heyaira.journal.connection import (
    Connection,
    connected_journals,
    fresh_connection,
    is_local,
    load_connection,
    reminds,
    saved_client,
    server_url,
)
from heyaira.journal.place import Journal
from heyaira.journal.remote_names import known_as, names_now, own_remote
from heyaira.journal.sync import backlog, last_mark
from heyaira.remote.batches import send_batch
from heyaira.remote.client import Client, TokenRefused, client_from_environment, fetch, origin_of
from heyaira.remote.local_server import TYPED

_TIMEOUT_SECONDS = 5
_CONNECT = "Run `heyaira connect`."
_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


class Finding(NamedTuple):
    state: Literal["ok", "note", "problem"]
    detail: str
    fix: str = ""


Findings = Iterator[Finding]


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the server, credential, harnesses and journal, and say how to fix each problem."""
    journal = Journal()
    connection = load_connection(journal)
    checks = {"connection": _saved(journal, connection)}
    if connection:
        checks["server"] = _server(journal, connection)
        registered = registered_harnesses(journal)
        for name in dict.fromkeys([*registered, *places.installed_harnesses()]):
            checks[name] = _harness(journal, connection, name, name in registered)
    checks["journal"] = _journal(journal, connection)
    found = [(name, finding) for name, check in checks.items() for finding in _guarded(check)]
    if as_json:
        print_json([{"check": name, **finding._asdict()} for name, finding in found])
    else:
        for name, finding in found:
            state = click.style(f"{finding.state:8}", fg=_COLOURS[finding.state])
            text = printable(finding.detail + (finding.fix and f"\nFix: {finding.fix}"))
            click.echo(f"{state}{name:11}{textwrap.indent(text, ' ' * 19).lstrip()}")
    if problems := sum(finding.state == "problem" for _, finding in found):
        raise HeyAiraError("unavailable", f"Problems found: {problems}.")


def _guarded(check: Findings) -> Findings:
    try:
        yield from check
    except (HeyAiraError, OSError) as error:
        yield Finding("problem", str(error), "Mend that, and run `heyaira doctor` again.")


def _saved(journal: Journal, connection: Connection | None) -> Findings:
    if not connection:
        reason = journal.notes.pop() if journal.notes else f"{journal.repository} is not connected."
        yield Finding("problem", reason, _CONNECT)
        return
    yield Finding("ok", f"Project {connection['project']}, as {connection['subject']}.")
    yield from _strangers(journal, connection)
    if not connection["capture"]:
        yield Finding("note", "Capture is off.", "Run `heyaira connect --capture`.")
    if not reminds(connection):
        yield Finding("note", "The handoff reminder is off.", "Run `heyaira connect --remind`.")
    given = client_from_environment()
    if given and (given.url, given.token) != (connection["url"], connection["token"]):
        yield Finding(
            "note",
            "Your commands use HEYAIRA_URL and HEYAIRA_TOKEN, while threads use the connection.",
            "Unset both, unless you mean that.",
        )


def _strangers(journal: Journal, connection: Connection) -> Findings:
    fellows = [
        one
        for one, its in connected_journals()
        if its["project_id"] == connection["project_id"] and one.name != journal.name
    ]
    is_kin = known_as(journal).is_related_to
    if strangers := [str(one.repository) for one in fellows if not is_kin(known_as(one))]:
        yield Finding(
            "note",
            f"It shares this project's rules and memory with unrelated {', '.join(strangers)}.",
            "If you do not mean that, run `heyaira project create NAME --owner "
            f"{connection['subject']}`, then `heyaira connect --project NAME`.",
        )


def _server(journal: Journal, connection: Connection) -> Findings:
    url = server_url(connection, TYPED)
    if url != connection["url"]:
        yield Finding("problem", f"The server has moved from {connection['url']}.", _CONNECT)
    try:
        status, _ = fetch(f"{origin_of(url)}/readyz", None, {}, _TIMEOUT_SECONDS)
    except HeyAiraError as error:
        fix = "Start it (`heyaira serve`), or if it has moved, run `heyaira connect [URL]`."
        yield Finding("problem", f"{error} Records wait in the journal.", fix)
        return
    if status != 200:
        fix = "Read the server's log: its database may be away, or need `heyaira migrate`."
        yield Finding("problem", f"{url} is not ready (HTTP {status}).", fix)
        return
    yield Finding("ok", f"{url} is ready.")
    try:
        token = (fresh_connection(journal, _TIMEOUT_SECONDS) or connection)["token"]
        client = Client(url, token, _TIMEOUT_SECONDS, names_now(journal).all)
        identity = send_batch(client, [], last_mark(journal) if journal.database.exists() else None)
    except TokenRefused:
        fix = f"Run `heyaira connect {url}` to sign in, or add --token-stdin for a new token."
        detail = "The token is unknown, expired or revoked."
        yield Finding("problem", detail, _CONNECT if is_local(connection) else fix)
        return
    if identity["project_id"] != connection["project_id"]:
        yield Finding(
            "problem", "The token is now for another project, so nothing syncs.", _CONNECT
        )
        return
    yield Finding("ok", "It accepts the token.")
    if identity["lost"]:
        detail = "It lacks records that were synced before it was restored or moved."
        yield Finding("problem", detail, "Run `heyaira journal sync`.")
    yield _remote(journal, client, identity["project"])


def _remote(journal: Journal, client: Client, project: str) -> Finding:
    remote = own_remote(journal)
    if not remote:
        return Finding("ok", "There is no hosted remote to compare with the project.")
    match repository_standing(client):
        case "foreign":
            return Finding("problem", *binding_advice(project, remote))
        case "unbound":
            return Finding("ok", f"The project names no repository, so it takes {remote.key}.")
    return Finding("ok", f"{remote.key} is one of the project's repositories.")


def _harness(journal: Journal, connection: Connection, name: str, registered: bool) -> Findings:
    harness = adapter(name)
    lasting_token = None if "grant" in connection else connection["token"]
    is_earlier = is_of_earlier_release(journal)
    plan = places.plan(journal, [name], connection["url"], lasting_token, may_share=not is_earlier)
    if not registered:
        # An earlier release kept no trace of a harness whose files were all tracked.
        is_kept_out = is_earlier and plan.tracked and not plan.entries
        detail = f"{harness.title} is installed, but not connected."
        if is_kept_out:
            detail += f" Git tracks {' and '.join(str(entry.path) for entry in plan.tracked)}."
        fix = f"Run `heyaira connect --harness {name}`."
        yield Finding("problem" if is_kept_out else "note", detail, fix)
        return
    if is_earlier and any(e.shared for e in places.plan(journal, [name], "").entries):
        yield Finding("note", "Its hooks do not reach work trees that are added later.", _CONNECT)
    blocked = []
    for entry in plan.entries:
        if entry.kind != "ignore" and not _is_in_place(entry):
            detail = f"{entry.path} lacks HeyAira's {entry.kind}, or has it out of date."
            if _is_for_another_tree(journal, entry) and not is_earlier:
                yield Finding("note", f"{detail} A thread there will add it.", _CONNECT)
            else:
                blocked.append(Obstacle(detail, _CONNECT))
    blocked += filter(None, [harness.setup().clash(), *places.obstacles(plan, name)])
    yield from (Finding("problem", *obstacle) for obstacle in blocked)
    if not blocked:
        yield Finding("ok", "The server and the hooks are registered.")
    health = hook_health(journal, name)
    if health.last_run:
        yield Finding("ok", f"A hook last ran {ago(health.last_run)}.")
    elif blocked:
        yield Finding("note", "No hook has ever run, for the reasons above.")
    else:
        fix = f"Start a new {harness.title} thread here: an open one has its old settings."
        yield Finding("note", "No hook has ever run: no thread has started since connecting.", fix)
    if health.error and health.error.startswith("sync") and _is_read_only(journal):
        health = hook_health(journal, name, apart_from="sync")
    if health.error and health.error_at:
        fix = "Mend that. This clears when the same step next succeeds."
        yield Finding("problem", f"A hook failed {ago(health.error_at)}. {health.error}", fix)


def _is_for_another_tree(journal: Journal, entry: Entry) -> bool:
    """And not yet written, as in one that was added after `connect`."""
    named = [Path(key) for key in entry.keys if key.startswith("/")]
    tree = named[0] if named else entry.path.parent.parent
    is_new = name_of(entry) not in load_records(journal) and not entry.shared
    return is_new and entry.kind == "server" and tree not in (journal.work_tree, journal.repository)


def _is_read_only(journal: Journal) -> bool:
    """Whether the server takes no records from this member, as from a viewer."""
    try:
        if client := saved_client(journal, _TIMEOUT_SECONDS):
            client.post("/journal/records", {"format": FORMAT, "records": [{}]})  # none is valid
    except HeyAiraError as error:
        return error.code == "forbidden" and not isinstance(error, TokenRefused)
    return False


def _is_in_place(entry: Entry) -> bool:
    """An earlier release's hooks will do if they lack none that is needed."""
    if entry.kind == "file":
        return registration.is_registered(entry)
    hooks = adapter(entry.harness).hooks
    needed = {
        name: group
        for name, group in entry.value.items()
        if entry.kind != "hooks" or hooks[name].is_needed
    }
    if "headers" in needed:
        # The credential command gives the repository's names afresh, and earlier ones still count.
        sent = config_files.value_at(config_files.read(entry.path), [*entry.keys, "headers"])
        if config_files.value_at(sent, ["Authorization"]) == needed["headers"]["Authorization"]:
            needed["headers"] = sent
    return any(map(registration.is_registered, [entry, entry._replace(value=needed, setting=None)]))


def _journal(journal: Journal, connection: Connection | None) -> Findings:
    if not journal.database.exists() and not spool.waiting_files(journal):
        yield Finding("ok", "Nothing has been recorded yet.")
        return
    recover, sync = "Run `heyaira journal recover`.", "Run `heyaira journal sync`."
    try:
        left = backlog(journal)  # which first imports the spool
    except HeyAiraError as error:
        yield Finding("problem", error.message, recover)
    else:
        if left.waiting and _is_read_only(journal):
            detail = f"You may only read this project, so messages stay here: {left.waiting}."
            yield Finding("note", detail, "To sync them, ask for the role of contributor.")
        elif left.waiting and connection:
            yield Finding("problem", f"Messages not yet synced: {left.waiting}.", sync)
        if left.refused:
            fix = "Run `heyaira journal sync`, which tries again and gives the reasons."
            yield Finding("problem", f"Messages that the server refused: {left.refused}.", fix)
        if left.held:
            detail = f"Messages that were imported or said while not connected: {left.held}."
            yield Finding("note", f"{detail} They stay here unless you send them.", sync)
        if left.elsewhere:
            detail = f"Unsynced messages of an earlier connection: {left.elsewhere}."
            yield Finding("note", detail, "Connect there again to send them.")
        if not any(left):
            yield Finding("ok", "Every message is synced.")
    if waiting := spool.waiting_files(journal):
        yield Finding("problem", f"Files that wait in the spool: {len(waiting)}.", recover)
    else:
        yield Finding("ok", "The spool is empty.")
    yield from (Finding("note", note) for note in dict.fromkeys(journal.notes))
