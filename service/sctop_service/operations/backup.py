"""Backup and restore. A backup is a SQLite file and a folder of objects, whatever the registry itself runs on."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock
from sqlalchemy import select

from sctop_core.bundle.manifest import MANIFEST, files
from sctop_core.errors import ConflictError, InputError, NotFoundError, UnavailableError
from sctop_core.files.digests import file_digest
from sctop_service.bases.bundles import bundle_key
from sctop_service.bases.models import Version
from sctop_service.context import Context, open_context
from sctop_service.database import DATABASE_FILE
from sctop_service.datasets.files import dataset_key
from sctop_service.datasets.models import Dataset
from sctop_service.mirror.requests import request_rebuild
from sctop_service.operations.rows import check_empty, copy_rows, lasting_facts
from sctop_service.settings import Settings

Progress = Callable[[str, float], None]
_DATABASE, _OBJECTS, _PARTIAL = "backup.db", "objects", "partial"


@dataclass
class Copied:
    versions: int
    datasets: int
    damaged: list[str] = field(default_factory=list)  # keys of objects that were left out


def back_up(context: Context, folder: Path, progress: Progress) -> Copied:
    """Safe while the registry runs. An earlier backup in `folder` is brought up to date, and is good until then."""
    if folder.exists() and {path.name for path in folder.glob("[!.]*")} - {_DATABASE, _OBJECTS, _PARTIAL}:
        raise ConflictError(f"{folder} holds other files than a backup's. Name a new folder, or an earlier backup.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = folder / _PARTIAL
    with FileLock(folder / ".lock"):
        if (folder / _DATABASE).exists():
            _require_earlier_state(context, folder)
        shutil.rmtree(partial, ignore_errors=True)
        with _open_backup(folder, partial) as backup:
            copy_rows(context, backup)
            copied = _copy_objects(context, backup, backup, progress)
        with closing(sqlite3.connect(partial / DATABASE_FILE)) as database:
            database.execute("PRAGMA journal_mode = DELETE")  # puts all of the write-ahead log into the one file
        (partial / DATABASE_FILE).replace(folder / _DATABASE)
        shutil.rmtree(partial)
    return copied


def restore(context: Context, folder: Path, progress: Progress) -> Copied:
    """Fills an empty registry. Its rows come last and at once, so a restore that breaks off can just be run again."""
    require_backup(folder)
    with context.reading() as session:
        check_empty(session)
    with _read_backup(context, folder) as backup:
        copied = _copy_objects(backup, context, backup, progress)
        copy_rows(backup, context)
    request_rebuild(context)
    return copied


def require_backup(folder: Path) -> None:
    if not (folder / _DATABASE).is_file():
        raise InputError(f"{folder} is not a finished backup: it has no {_DATABASE}. `sctop admin backup` makes one.")


def _require_earlier_state(context: Context, folder: Path) -> None:
    with _read_backup(context, folder) as backup:
        if backup.identity != context.identity:
            raise ConflictError(
                f"{folder} holds the backup of another registry, so it was left alone. Check that SCTOP_HOME and "
                "SCTOP_DATABASE_URL are those of the registry that you mean, or name a new folder."
            )
        if not lasting_facts(backup) <= lasting_facts(context):
            raise ConflictError(
                f"{folder} holds a newer state of this registry than its database has, so it was left alone. "
                "Restore that backup, or name a new folder."
            )


@contextmanager
def _read_backup(context: Context, folder: Path) -> Iterator[Context]:
    """Opening migrates the database of an older release, so that happens to a copy."""
    with context.scratch() as home, ExitStack() as stack:
        shutil.copyfile(folder / _DATABASE, home / DATABASE_FILE)
        try:
            backup = stack.enter_context(_open_backup(folder, home))
        except UnavailableError as error:
            raise InputError(f"{folder / _DATABASE} cannot be read as a backup. Name another folder.") from error
        yield backup


def _open_backup(folder: Path, home: Path) -> Context:
    objects = str(folder.absolute() / _OBJECTS)
    return open_context(Settings.embedded(home).model_copy(update={"storage_url": objects}))


def _copy_objects(source: Context, target: Context, rows: Context, progress: Progress) -> Copied:
    with rows.reading() as session:
        bundles = session.scalars(select(Version.digest)).all()
        datasets = session.scalars(select(Dataset.sha256).distinct()).all()
    copied = Copied(len(bundles), len(datasets))

    def copy(key: str, sha256: str) -> bool:
        if not (done := _holds(target, key, sha256) or _copy_object(source, target, key, sha256)):
            copied.damaged.append(key)
        return done

    for position, digest in enumerate(bundles):
        progress("copying versions", position / len(bundles))
        if copy(manifest := bundle_key(digest, MANIFEST), digest):
            for name, sha256 in files(b"".join(target.objects.read(manifest))).items():
                copy(bundle_key(digest, name), sha256)
    for position, sha256 in enumerate(datasets):
        progress("copying datasets", position / len(datasets))
        copy(dataset_key(sha256), sha256)
    return copied


def _holds(context: Context, key: str, sha256: str) -> bool:
    with suppress(NotFoundError), context.scratch() as scratch:
        return file_digest(context.objects.local_path(key, scratch)) == sha256
    return False


def _copy_object(source: Context, target: Context, key: str, sha256: str) -> bool:
    # The bytes are written anew: a folder store would otherwise link them, and one fault would hit both copies.
    with suppress(NotFoundError), target.scratch() as scratch:
        with (scratch / "object").open("wb") as file:
            file.writelines(source.objects.read(key))
        if file_digest(scratch / "object") == sha256:
            target.objects.put(key, scratch / "object")
            return True
    return False
