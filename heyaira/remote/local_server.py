"""What `heyaira serve` leaves in the data folder, for commands on the same machine."""

from pathlib import Path

from heyaira.home import data_folder
from heyaira.remote.client import Client


def token_file() -> Path:
    """Holds the token that the first run created."""
    return data_folder() / "token"


def url_file() -> Path:
    """Holds the `/mcp` URL at which the embedded database was last served."""
    return data_folder() / "url"


def local_client() -> Client | None:
    if token_file().exists() and url_file().exists():
        return Client(url_file().read_text(), token_file().read_text())
    return None
