"""Temporary folders that do not outlast a kill for long: making one clears away those of dead processes beside it."""

import shutil
import socket
import tempfile
import time
import uuid
import weakref
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_PREFIX, _LOCK = ".sctop-", "lock"
# Some network folders do not show one machine's locks to another, and some have none.
_UNSURE_SECONDS = 2 * 86400


class TemporaryFolder:
    """Lasts until it is closed, or until nothing refers to it. `parent` is by default the system's place for them."""

    def __init__(self, parent: Path | None = None) -> None:
        from filelock import lock_descriptor

        place = parent or Path(tempfile.gettempdir())
        clear_abandoned(place)
        outer = place / f"{_PREFIX}{uuid.uuid4().hex}"
        outer.mkdir(0o777 if parent else 0o700)  # a file that is moved out must have the access that its place gives
        lock = (outer / _LOCK).open("wb", buffering=0)
        self.close = weakref.finalize(self, _remove, outer, lock)
        with suppress(OSError):
            lock_descriptor(lock.fileno())
            lock.write(socket.gethostname().encode())  # only now, so that a folder is never seen named and unlocked
        self.path = outer / "files"
        self.path.mkdir()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.close()


def clear_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # another user's, or just removed
            if _is_abandoned(folder):
                shutil.rmtree(folder)


def _is_abandoned(folder: Path) -> bool:
    from filelock import lock_descriptor

    with suppress(OSError), (folder / _LOCK).open("r+b") as lock:
        if not lock_descriptor(lock.fileno(), blocking=False):
            return False
        if lock.read() == socket.gethostname().encode():
            return True
    return time.time() - folder.stat().st_mtime > _UNSURE_SECONDS


def _remove(folder: Path, lock: BinaryIO) -> None:
    shutil.rmtree(folder / "files", ignore_errors=True)
    lock.close()  # Windows removes no open file
    shutil.rmtree(folder, ignore_errors=True)
