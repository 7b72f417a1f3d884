"""Which server a typed command talks to."""

from pathlib import Path

from heyaira.client import Client
from heyaira.continuity.errors import HeyAiraError
from heyaira.journal.connection import typed_client
from heyaira.journal.place import Journal
from heyaira.local_server import local_client


def server_client() -> Client:
    """The environment's, else this repository's connection, else the server on this machine."""
    try:
        return typed_client(Journal(Path.cwd()))
    except HeyAiraError:
        if client := local_client():
            return client
        raise
