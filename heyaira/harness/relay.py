"""Running a command so that its input, output, signals and status pass through unchanged."""

import errno
import os
import select
import signal
import stat
import subprocess
import termios
import threading
import tty
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

Listener = Callable[[bytes], None]

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_CHUNK = 65_536
# What a terminal or pipe may still hold when its writer ends.
_LAST_CHUNKS = 32


class Ending(NamedTuple):
    status: int  # as a shell gives it: 128 plus the number of a fatal signal
    interrupted: bool
    lost_output: str = ""  # why it could not be passed on, as to a full disk


def relay(
    command: Sequence[str], environment: Mapping[str, str], on_input: Listener, on_output: Listener
) -> Ending:
    """`on_input` hears input from a pipe or file. Raises OSError if the command cannot start."""
    with ExitStack() as stack:
        interactive = os.isatty(0) and os.isatty(1)
        if interactive:
            child, output = stack.enter_context(_on_a_terminal(command, environment))
        else:
            child, output = stack.enter_context(_on_pipes(command, environment, on_input))
        stops = stack.enter_context(_passing_signals(child, shares_terminal=not interactive))
        lost_output = _copy_output(child, output, on_output)
        if child.stdout:
            child.stdout.close()  # if our reader has gone, the command must find that out
        status = child.wait()
    if lost_output:
        return Ending(1, interrupted=False, lost_output=lost_output)
    status = 128 - status if status < 0 else status
    return Ending(status, bool(stops) or status - 128 in (*_STOPS, signal.SIGKILL, signal.SIGPIPE))


@contextmanager
def _on_pipes(
    command: Sequence[str], environment: Mapping[str, str], on_input: Listener
) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
    mode = os.fstat(0).st_mode
    piped = stat.S_ISFIFO(mode) or stat.S_ISREG(mode)
    source, sink = os.pipe() if piped else (None, None)
    child = subprocess.Popen(command, env=environment, stdin=source, stdout=subprocess.PIPE)
    if source is not None and sink is not None:
        os.close(source)
        threading.Thread(target=_copy_input, args=[sink, on_input], daemon=True).start()
    assert child.stdout
    yield child, child.stdout.fileno()


@contextmanager
def _on_a_terminal(
    command: Sequence[str], environment: Mapping[str, str]
) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
    """An agent that finds a pipe in place of its terminal drops its interface."""
    ours, theirs = os.openpty()
    settings = termios.tcgetattr(0)
    termios.tcsetattr(theirs, termios.TCSANOW, settings)

    def resize(*_: object) -> None:
        termios.tcsetwinsize(ours, termios.tcgetwinsize(1))

    def take_terminal() -> None:
        redirected_errors = None if os.isatty(2) else os.dup(2)
        os.login_tty(theirs)
        if redirected_errors is not None:
            os.dup2(redirected_errors, 2)

    resize()
    signal.signal(signal.SIGWINCH, resize)
    child = subprocess.Popen(command, env=environment, preexec_fn=take_terminal)
    os.close(theirs)
    tty.setraw(0, termios.TCSANOW)
    threading.Thread(target=_copy_input, args=[os.dup(ours), len], daemon=True).start()
    try:
        yield child, ours
    finally:
        with suppress(termios.error):  # the terminal was closed
            termios.tcsetattr(0, termios.TCSADRAIN, settings)


@contextmanager
def _passing_signals(child: subprocess.Popen[bytes], shares_terminal: bool) -> Iterator[list[int]]:
    received: list[int] = []

    def pass_on(number: int, _: object) -> None:
        received.append(number)
        # A key press has reached the command already, and a second one often means "quit now".
        from_keyboard = number in (signal.SIGINT, signal.SIGQUIT) and _is_in_foreground()
        if not (shares_terminal and from_keyboard):
            child.send_signal(number)

    heeded = [number for number in _STOPS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, pass_on) for number in heeded}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_in_foreground() -> bool:
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False


def _copy_input(sink: int, listener: Listener) -> None:
    with suppress(OSError):
        while chunk := os.read(0, _CHUNK):
            listener(chunk)
            _write_all(sink, chunk)
    os.close(sink)


def _copy_output(child: subprocess.Popen[bytes], source: int, listener: Listener) -> str:
    """Until the command ends, even if something that it started holds its output open.

    Gives the reason if output was lost.
    """
    chunks_left = _LAST_CHUNKS
    try:
        while chunks_left:
            ended = child.poll() is not None
            if select.select([source], [], [], 0 if ended else 0.2)[0]:
                if not (chunk := os.read(source, _CHUNK)):
                    break
                listener(chunk)
                _write_all(1, chunk)
                chunks_left -= ended
            elif ended:
                break
    except OSError as error:
        # A terminal ends with the first, and a reader that has gone gives the second.
        if error.errno not in (errno.EIO, errno.EPIPE):
            return str(error.strerror)
    return ""


def _write_all(descriptor: int, chunk: bytes) -> None:
    while chunk:
        select.select([], [descriptor], [])  # whoever shares it may have made it non-blocking
        with suppress(BlockingIOError):
            chunk = chunk[os.write(descriptor, chunk) :]
