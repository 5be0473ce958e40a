"""Objects as files in a local folder."""

import errno
import filecmp
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from sctop_core.errors import NotFoundError, SctopError, StoreError, UnavailableError
from sctop_service.objects.store import StoredObject, blocks_of

_DISK_FAULTS: dict[int, type[SctopError]] = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO], UnavailableError),
    **dict.fromkeys([errno.EROFS, errno.EACCES], StoreError),
}


@contextmanager
def disk_errors() -> Iterator[None]:
    """Also where the core has put a disk's fault in its own words, which would blame the data."""
    try:
        yield
    except (OSError, SctopError) as error:
        fault = error if isinstance(error, OSError) else error.__cause__
        if not isinstance(fault, OSError) or fault.errno not in _DISK_FAULTS:
            raise
        raise _DISK_FAULTS[fault.errno](
            f"The registry cannot use its disk: {os.strerror(fault.errno)}. "
            "Make room or grant access under SCTOP_HOME and SCTOP_STORAGE_URL, then try again."
        ) from fault


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.create()

    def put(self, key: str, source: Path) -> None:
        target = self._path(key)
        partial = self._root / "uploads" / uuid.uuid4().hex  # where a kill's leftovers are collected as garbage
        with disk_errors():
            partial.parent.mkdir(exist_ok=True)
            try:
                _link_or_copy(source, partial)
                _flush(partial)
                target.parent.mkdir(parents=True, exist_ok=True)
                # A job that is reading the same bytes would take a new file for a change, and fail.
                if not (target.exists() and filecmp.cmp(partial, target, shallow=False)):
                    partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)
            for folder in Path(key).parents:
                _flush(self._root / folder)

    def read(self, key: str) -> Iterator[bytes]:
        self.stat(key)
        return _blocks(self._path(key))

    def local_path(self, key: str, scratch: Path) -> Path:
        self.stat(key)
        return self._path(key)

    def stat(self, key: str) -> StoredObject:
        path = self._path(key)
        with disk_errors():
            if not path.is_file():
                raise NotFoundError(f"The object store has no {key}.")
            status = path.stat()
        return StoredObject(key, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC))

    def list(self, folder: str) -> Iterator[StoredObject]:
        for path in sorted(self._path(folder).rglob("*")):
            with suppress(NotFoundError):  # a folder, or deleted since the listing
                yield self.stat(path.relative_to(self._root).as_posix())

    def delete(self, key: str) -> None:
        path = self._path(key)
        with disk_errors():
            path.unlink(missing_ok=True)
        if key.count("/") > 1:
            with suppress(OSError):  # it still holds other objects
                path.parent.rmdir()

    def url(self, key: str) -> str:
        return self._path(key).as_uri()

    def create(self) -> None:
        with disk_errors():
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)

    def check(self) -> None:
        if not os.access(self._root, os.R_OK):
            raise UnavailableError("The object store's folder is missing or cannot be read.")

    def _path(self, key: str) -> Path:
        if key.startswith("/") or ".." in key.split("/") or "\0" in key:
            raise NotFoundError(f"The object store has no {key!r}.")
        return self._root / key


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # another file system, or one without links
        shutil.copyfile(source, target)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _blocks(path: Path) -> Iterator[bytes]:
    with disk_errors():
        yield from blocks_of(path.open("rb"))
