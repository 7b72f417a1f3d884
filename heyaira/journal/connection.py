"""The server that a repository is connected to, saved privately beside its journal."""

import json
from typing import TYPE_CHECKING, TypedDict

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import compact_json, timestamp
from heyaira.home import write_private
from heyaira.journal.place import Journal

if TYPE_CHECKING:
    from heyaira.client import Client

_FILE = "connection.json"


class Connection(TypedDict):
    url: str  # as `Client.url` spells it
    project: str
    project_id: str
    subject: str
    token: str
    capture: bool
    share_checkpoints: bool
    since: str  # what was said before this is history, which only a typed sync sends


def destination(url: str, project_id: str, subject: str) -> str:
    """The name under which a run records where it belongs."""
    return compact_json([url, project_id, subject])


def destination_of(connection: Connection | None) -> str:
    if connection is None:
        return ""
    return destination(connection["url"], connection["project_id"], connection["subject"])


def load_connection(journal: Journal) -> Connection | None:
    path = journal.folder / _FILE
    try:
        connection: Connection = json.loads(path.read_bytes())
        if isinstance(connection, dict) and connection.keys() >= Connection.__required_keys__:
            return connection
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError):
        pass
    journal.notes.append(f"{path} cannot be read, so it is ignored. Run `heyaira connect` again.")
    return None


def save_connection(
    journal: Journal, client: "Client", *, capture: bool = True, share_checkpoints: bool = False
) -> Connection:
    """Ask the server who the client's token is, and connect the repository there."""
    from heyaira.journal.batches import send_batch

    identity = send_batch(client, [])
    connection = Connection(
        url=client.url,
        project=identity["project"],
        project_id=identity["project_id"],
        subject=identity["subject"],
        token=client.token,
        capture=capture,
        share_checkpoints=share_checkpoints,
        since=timestamp(),
    )
    before = load_connection(journal)
    if before and before["capture"] and destination_of(before) == destination_of(connection):
        connection["since"] = before["since"]
    write_connection(journal, connection)
    return connection


def write_connection(journal: Journal, connection: Connection) -> None:
    write_private(journal.make_folder() / _FILE, json.dumps(connection, indent=2))


def remove_connection(journal: Journal) -> None:
    (journal.folder / _FILE).unlink(missing_ok=True)


def saved_client(journal: Journal, timeout: float = 15) -> "Client | None":
    """The only client that a hook may use."""
    from heyaira.client import Client  # slow to import

    connection = load_connection(journal)
    return Client(connection["url"], connection["token"], timeout) if connection else None


def typed_client(journal: Journal) -> "Client":
    """For commands that a person types: HEYAIRA_URL with HEYAIRA_TOKEN, else the saved one."""
    from heyaira.client import client_from_environment

    if client := client_from_environment() or saved_client(journal):
        return client
    raise HeyAiraError(
        "invalid_input",
        "This repository is not connected to a server. "
        "Run `heyaira connect`, or set both HEYAIRA_URL and HEYAIRA_TOKEN.",
    )
