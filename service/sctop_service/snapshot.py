"""Copies a SQLite database from a folder that cannot be written, where SQLite has no room for its own locks."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sctop_core.errors import UnavailableError

_TRIES = 5


def read_only_address(file: Path) -> str:
    """With a log, a writer has made the locks. Without one there is no writer, unless the file then changes."""
    has_log = file.with_name(f"{file.name}-wal").exists()
    return f"{file.absolute().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"


def copy_database(source: Path, target: Path) -> None:
    """One moment's state, even if its owner writes to the source meanwhile."""
    fault: object = "it keeps changing"
    for _ in range(_TRIES):
        changed, address = source.stat().st_mtime_ns, read_only_address(source)
        try:
            with closing(sqlite3.connect(address, uri=True)) as original, closing(sqlite3.connect(target)) as copy:
                original.backup(copy)
        except sqlite3.Error as error:
            fault = error
        else:
            if address.endswith("mode=ro") or source.stat().st_mtime_ns == changed:
                return
    raise UnavailableError(f"{source} cannot be read: {fault}. Check that it is yours to read, and try again.")
