"""Turns the signals that end a process into an exception, so that its jobs are cancelled and its files removed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class Terminated(SystemExit):
    """Exits with the status that a shell gives a process which the signal has killed."""


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Leaves alone a signal that the program handles itself or ignores, as under nohup."""

    def terminate(number: int, frame: FrameType | None) -> None:
        raise Terminated(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _ENDINGS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, terminate)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
