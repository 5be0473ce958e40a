"""The SHA-256 of a file. For a large one that takes longer than scoring it, so it is remembered for a while."""

import hashlib
import os
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

_BLOCK_BYTES = 2**20
_TRUSTED_SECONDS = 600  # a disk's own faults leave a file's times as they were
_SETTLED_SECONDS = 2  # the coarsest clock of a file system: a second write within it would not show


def file_digest(path: Path, progress: Callable[[float], None] = lambda fraction: None) -> str:
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        stamp = (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        is_settled = time.time() - max(status.st_mtime, status.st_ctime) > _SETTLED_SECONDS
        known = _known(stamp, time.monotonic() // _TRUSTED_SECONDS) if is_settled else []
        if not known:
            digest = hashlib.sha256()
            while block := file.read(_BLOCK_BYTES):
                digest.update(block)
                progress(file.tell() / max(status.st_size, file.tell()))
            known.append(digest.hexdigest())
    return known[0]


@lru_cache(maxsize=64)
def _known(stamp: tuple[object, ...], period: float) -> list[str]:
    """A place for the digest of a file in this state."""
    return []
