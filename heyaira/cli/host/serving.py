"""Serving on an open port, in the foreground or the background."""

import ipaddress
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing.process import BaseProcess

from heyaira.admin import migrations
from heyaira.admin.embedded import EmbeddedDatabase
from heyaira.admin.purge import purging
from heyaira.cli.host import first_run
from heyaira.cli.host.operator import database_url, external_url
from heyaira.cli.output import print_note
from heyaira.continuity.errors import HeyAiraError
from heyaira.logs import configure_logging
from heyaira.remote.client import fetch, origin_of
from heyaira.remote.server_lock import Record

# FastMCP reads these when it is imported: no .env file, update check or per-process bus.
FASTMCP_SETTINGS = {
    "FASTMCP_ENV_FILE": os.devnull,
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_ENABLE_SUBSCRIPTIONS_LISTEN": "false",
    "FASTMCP_LOG_ENABLED": "false",
    "FASTMCP_TELEMETRY_MODE": "off",  # any other mode parses what a client calls its trace
}
_LOADING_SECONDS = 600


def serve_on(listener: socket.socket, record: Record, workers: int = 1) -> None:
    """Until a signal ends it. `record` is kept up to date if the database is the embedded one."""
    from heyaira.settings import load_settings

    embedded = external_url() is None
    # These must unwind like Ctrl-C, or the embedded database would be left running.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as nohup leaves it
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    with suppress(KeyboardInterrupt), listener, database_url() as url:
        # Workers are processes of their own, and take their settings from the environment.
        os.environ.update(FASTMCP_SETTINGS, HEYAIRA_DATABASE_URL=url)
        if not os.environ.get("HEYAIRA_PUBLIC_URL"):
            os.environ["HEYAIRA_PUBLIC_URL"] = origin_of(record.url)
        if not os.environ.get("HEYAIRA_SECRET"):
            os.environ["HEYAIRA_SECRET"] = first_run.signing_secret()
        public_url = load_settings().public_url
        migrations.migrate(url)
        stop = "`heyaira serve --stop`" if record.installation else "Ctrl-C"
        print_note(f"HeyAira serves MCP at {public_url}/mcp. {stop} stops it.")
        if embedded:
            bound = ipaddress.ip_address(listener.getsockname()[0])
            first_run.welcome(url, record.url, on_loopback=bound.is_loopback)
            threading.Thread(target=_note_when_ready, args=[record], daemon=True).start()
        with (
            _restarting(EmbeddedDatabase()) if embedded else nullcontext(),
            purging(url) if embedded else nullcontext(),
        ):
            _run_workers(listener, workers)


def _note_when_ready(record: Record) -> None:
    # The port is open, so the request waits until there is a worker to answer it.
    with suppress(HeyAiraError):
        fetch(f"{origin_of(record.url)}/healthz", None, {}, _LOADING_SECONDS)
        record._replace(state="ready", since=time.time()).save()


@contextmanager
def _restarting(database: EmbeddedDatabase) -> Iterator[None]:
    """Nobody else will start the embedded database again if it is killed."""
    stopped = threading.Event()

    def watch() -> None:
        while not stopped.wait(1):
            with suppress(HeyAiraError, OSError):
                database.start()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        stopped.set()
        watcher.join()


def _run_workers(listener: socket.socket, workers: int) -> None:
    import uvicorn
    from uvicorn.supervisors import Multiprocess

    config = uvicorn.Config(
        f"{__name__}:worker_app",
        factory=True,
        workers=workers,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,  # URLs may carry codes
        server_header=False,
        timeout_keep_alive=130,  # longer than a proxy's, so that it is the proxy that hangs up
        timeout_graceful_shutdown=20,
        timeout_worker_healthcheck=30,
    )
    configure_logging()
    if workers > 1:
        logging.getLogger("uvicorn.error").setLevel(logging.INFO)  # tells of a worker that died
        on_hangup = signal.getsignal(signal.SIGHUP)
        supervisor = Multiprocess(config, [listener])
        signal.signal(signal.SIGHUP, on_hangup)  # uvicorn would restart the workers instead
        supervisor.run()
    else:
        uvicorn.Server(config).run([listener])


def worker_app() -> object:
    """The app of one worker, which ends with `serve`: an orphan would keep the port."""

    def end_with(parent: BaseProcess) -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=end_with, args=[parent], daemon=True).start()
    from heyaira.app import create_app

    return create_app()
