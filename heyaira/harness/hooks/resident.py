"""The resident: a process that keeps the hooks' code loaded, and does their work while they wait.

It takes one event at a time, in that hook's folder and environment, and keeps nothing of it.
"""

import gc
import marshal
import os
import signal
import socket
import sys
import threading
import time
from contextlib import chdir, suppress
from importlib import import_module
from pathlib import Path

from heyaira.harness.adapters import adapter
from heyaira.harness.hooks.dispatch import handle
from heyaira.harness.hooks.process import DONE
from heyaira.remote.installation import Installation

# All in seconds.
_IDLE = 600
_TICK = 2  # between two looks at whether its socket is still there, and its code the same
_LONGEST_EVENT = 30


def main(harness: str, address: Path) -> None:
    code, clock_lead = Installation.this(), time.time() - time.monotonic()
    _load(harness)
    os.chdir(address.parent)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address.name)
        listener.listen()
        listener.settimeout(_TICK)
        own = address.stat()
        used_at = looked_at = time.monotonic()
        # Work that a hook has left behind must end, as it would have with the hook's process.
        while threading.active_count() == 1 and time.monotonic() - used_at < _IDLE:
            with suppress(OSError, EOFError), listener.accept()[0] as line:
                _serve(harness, line)
                used_at = time.monotonic()
            signal.alarm(0)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
            if time.monotonic() - looked_at >= _TICK:
                if not os.path.samestat(own, address.stat()) or Installation.this() != code:
                    break
                # psutil counts from the boot time that it first saw, and a worker's would disagree.
                if abs(time.time() - time.monotonic() - clock_lead) > 1:
                    break
                looked_at = time.monotonic()
    for name in (address.name, f"{address.name}.lock"):
        Path(name).unlink()


def _load(harness: str) -> None:
    adapter(harness).transcripts()
    for module in ("harness.hooks.start", "harness.hooks.catching_up"):
        import_module(f"heyaira.{module}")
    gc.freeze()


def _serve(harness: str, line: socket.socket) -> None:
    signal.alarm(_LONGEST_EVENT)  # which ends this process
    # A sandbox may let a command connect to a socket. It must not get its way out through ours,
    # so a caller first has to show that it may write in the data folder.
    proof = Path(f"proof-{os.urandom(8).hex()}")
    line.sendall(proof.name.encode())
    with line.makefile("rb") as request:
        given = request.read()
    proof.unlink()
    pid, began, folder, environment, sent = marshal.loads(given)
    own = set(os.environb)
    try:
        os.environb.update(environment)
        with chdir(folder):
            output = handle(harness, sent, pid, began) or b""
        line.sendall(output + DONE)
        line.close()
    finally:
        for name in os.environb.keys() - own:  # work that was left behind still needs HEYAIRA_HOME
            del os.environb[name]


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]))
    finally:
        os._exit(0)
