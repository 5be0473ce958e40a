"""Keeps an embedded registry to one machine at a time. SQLite loses commits when machines share its file.

Each process that has the registry open leaves a marker. It keeps the marker both locked and fresh, since a suspended
process cannot refresh it, and some network folders do not show one machine's locks to another.
"""

import fcntl
import logging
import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sctop_core.errors import ConflictError

log = logging.getLogger(__name__)

_REFRESH_SECONDS, _STALE_SECONDS = 2.0, 30.0
_PATIENCE_SECONDS = _STALE_SECONDS + 5  # outlasts the marker of a process that was killed
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def this_machine() -> str:
    """The kernel, which containers share safely. A host name would not do: a laptop's changes with its network."""
    return _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else "not-linux"


@contextmanager
def occupy(home: Path, *, wait: bool = True) -> Iterator[None]:
    """Waits a while for other machines to finish, and then refuses."""
    (home / "in-use").mkdir(exist_ok=True)
    marker = home / "in-use" / f"{this_machine()}_{uuid.uuid4().hex}_{socket.gethostname()}"
    deadline, has_waited = time.monotonic() + _PATIENCE_SECONDS, False
    while True:
        # Marking comes before looking, so two that arrive together cannot both miss the other.
        with _marked(marker):
            if (host := _other_host(marker)) is None:
                yield
                return
        if not wait or time.monotonic() > deadline:
            raise ConflictError(
                f"The registry in {home} is open on {host}, and only one machine at a time can use it safely. End the "
                "program there, or run `sctop serve` on one machine and set SCTOP_URL on the others."
            )
        if not has_waited:
            log.warning("Waiting for %s, which has the registry open.", host)
        has_waited = True
        time.sleep(random.uniform(0.1, 1))


@contextmanager
def _marked(marker: Path) -> Iterator[None]:
    done = threading.Event()

    def refresh() -> None:
        while not done.wait(_REFRESH_SECONDS):
            with suppress(OSError):
                os.utime(marker)

    with ExitStack() as stack:
        file = stack.enter_context(marker.open("w"))
        stack.callback(marker.unlink, missing_ok=True)
        fcntl.flock(file, fcntl.LOCK_EX)
        threading.Thread(target=refresh, daemon=True).start()
        stack.callback(done.set)
        yield


def _other_host(own: Path) -> str | None:
    """Also clears away the markers of killed processes."""
    now = own.stat().st_mtime  # the file server's clock, as on the other markers
    for marker in own.parent.glob("[!.]*_*_*"):
        machine, _, host = marker.name.split("_", 2)
        with suppress(FileNotFoundError):
            if not _is_alive(marker, now):
                marker.unlink()
            elif machine != this_machine():
                return host
    return None


def _is_alive(marker: Path, now: float) -> bool:
    with marker.open() as file:  # NFS answers a plain `stat` from its cache
        if now - os.fstat(file.fileno()).st_mtime < _STALE_SECONDS:
            return True
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
