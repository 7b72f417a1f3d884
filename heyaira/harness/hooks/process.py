"""A hook's own process. It hands its event to the resident, or else does the work itself.

Importing what a hook needs takes ten times as long as its work. So this file imports only what is
built into Python: not even contextlib, pathlib or socket.
"""

import _socket
import marshal
import os
import resource
import sys
import time
import zlib

# A resident has these as its starter had them. It gets all others with each event.
_READ_AT_START = ("PYTHON", "LD_", "DYLD_", "LANG", "LC_", "TZ", "HOME", "SSL_")
DONE = b"\0"  # ends an answer
_TURN_SECONDS = 0.1  # a resident that is busy for longer is not waited for
_HOLD_OFF_SECONDS = 60  # after a start that came to nothing


def run_hook(harness: str) -> None:
    """Never returns."""
    try:
        with open(0, "rb", closefd=False) as pipe:
            sent = pipe.read()
        began, address, output = time.time(), None, None
        try:
            if address := _resident_address(harness):
                output = _ask_resident(address, sent, began)
        except OSError:
            pass  # whatever keeps the resident from it
        if output is None:
            from heyaira.harness.hooks.dispatch import handle

            output = handle(harness, sent, os.getpid(), began)
            if address and output is not None:
                _start_resident(harness, address)
        with open(1, "wb", closefd=False) as pipe:
            pipe.write(output or b"")
    except OSError:
        pass  # either pipe may have been closed
    # All is written and flushed. The harness need not wait while Python tidies up.
    os._exit(0)


def _resident_address(harness: str) -> str | None:
    """Hooks share a resident only if they run the same code, and see and may do the same."""
    home = os.environ.get("HEYAIRA_HOME", "")  # every hook that `connect` writes names it
    if not home.startswith("/") or os.environ.get("HEYAIRA_RESIDENT") == "off":
        return None
    code, namespaces = os.stat(__file__), "/proc/self/ns"
    traits = (
        # An installer may link the same file again, which changes only its ctime.
        (sys.executable, code.st_ino, code.st_ctime_ns, os.uname().nodename, os.getuid()),
        sorted(each for each in os.environ.items() if each[0].startswith(_READ_AT_START)),
        sys.path if sys.flags.safe_path else sys.path[1:],  # PYTHONPATH may be relative
        [resource.getrlimit(limit) for limit in (resource.RLIMIT_FSIZE, resource.RLIMIT_AS)],
        os.path.isdir(namespaces)
        and [os.readlink(f"{namespaces}/{kind}") for kind in ("mnt", "net", "pid")],
    )
    return f"{home}/resident/{harness}-{zlib.crc32(ascii(traits).encode()):08x}"


def _ask_resident(address: str, sent: bytes, began: float) -> bytes | None:
    """None if it did not finish. The work is then done again, which stores nothing twice."""
    folder, _, name = address.rpartition("/")
    line = _socket.socket(_socket.AF_UNIX)
    try:
        line.settimeout(_TURN_SECONDS)
        began_in = os.getcwd()
        os.chdir(folder)  # a socket's path is limited to about 100 bytes
        try:
            line.connect(name)
            os.symlink(name, line.recv(64))  # the proof that it asks for
        finally:
            os.chdir(began_in)
        line.settimeout(None)
        line.sendall(marshal.dumps((os.getpid(), began, began_in, dict(os.environb), sent)))
        line.shutdown(_socket.SHUT_WR)
        answer = b"".join(iter(lambda: line.recv(1 << 16), b""))
    finally:
        line.close()
    return answer.removesuffix(DONE) if answer.endswith(DONE) else None


def _start_resident(harness: str, address: str) -> None:
    """Unless one runs. It holds the lock for life."""
    from contextlib import suppress
    from pathlib import Path

    from heyaira import detached
    from heyaira.harness.thread_files import try_lock
    from heyaira.home import private_folder

    socket, lock_file = Path(address), Path(f"{address}.lock")
    with suppress(OSError):
        never_listened = lock_file.exists() and not socket.exists()
        if never_listened and abs(time.time() - lock_file.stat().st_mtime) < _HOLD_OFF_SECONDS:
            return
        private_folder("resident")
        lock = os.open(lock_file, os.O_WRONLY | os.O_CREAT, 0o600)
        if try_lock(lock):
            lock_file.touch()
            socket.unlink(missing_ok=True)
            kept = {k: v for k, v in os.environ.items() if k.startswith(_READ_AT_START)}
            module = "heyaira.harness.hooks.resident"
            detached.start(module, harness, address, environment=kept, handed=[lock])
