"""The object store's interface."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, Protocol

from sctop_core.errors import NotFoundError

BLOCK_SIZE = 2**20
FOLDERS = ("bundles", "datasets", "kept", "results", "uploads", "versions")


def blocks_of(file: BinaryIO) -> Iterator[bytes]:
    """Closes the file at its end."""
    with file:
        while block := file.read(BLOCK_SIZE):
            yield block


@dataclass(frozen=True)
class StoredObject:
    key: str
    size: int
    modified: datetime


class ObjectStore(Protocol):
    """Keys are relative paths under one of `FOLDERS`.

    A missing object raises `NotFoundError`, a store that is down or full `UnavailableError`, and one that denies
    access `StoreError`.
    """

    def put(self, key: str, source: Path) -> None:
        """Stores a file durably, whole or not at all. The store may share its bytes: never write to it again."""

    def read(self, key: str) -> Iterator[bytes]:
        """The object in blocks. A missing one is refused at the call, before a response would have begun."""

    def local_path(self, key: str, scratch: Path) -> Path:
        """A file to read only: the store's own, or a download at `scratch / key`."""

    def stat(self, key: str) -> StoredObject: ...

    def list(self, folder: str) -> Iterator[StoredObject]:
        """Every object under `folder/`, at any depth."""

    def delete(self, key: str) -> None:
        """Does nothing if there is no such object."""

    def url(self, key: str) -> str:
        """The `file://` or `s3://` address at which other programs find an object or a folder."""

    def create(self) -> None:
        """Makes the folder or bucket if there is none."""

    def check(self) -> None:
        """Raises unless the store answers."""


def holds(store: ObjectStore, key: str) -> bool:
    with suppress(NotFoundError):
        return bool(store.stat(key))
    return False


def delete_folder(store: ObjectStore, folder: str) -> None:
    for item in store.list(folder):
        store.delete(item.key)
