"""Stores datasets' bytes, once for each content."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from sctop_core.errors import (
    InputError,
    LimitError,
    ReadError,
    UnavailableError,
)
from sctop_core.files.digests import file_digest
from sctop_service.accounts import Actor, Role, require
from sctop_service.context import Context
from sctop_service.database import clock, lock
from sctop_service.datasets.models import Dataset
from sctop_service.datasets.quota import require_room
from sctop_service.datasets.schemas import DatasetInfo
from sctop_service.objects.store import holds
from sctop_service.writes import announce_write, settle_write


@dataclass(frozen=True)
class Content:
    sha256: str
    size: int


def dataset_key(sha256: str) -> str:
    return f"datasets/{sha256}"


def kept_key(sha256: str) -> str:
    """The store's own word that a version was built from a dataset, which an older database would not know."""
    return f"kept/{sha256}"


def store_dataset(context: Context, actor: Actor, name: str, blocks: Iterable[bytes]) -> DatasetInfo:
    """Takes a file of any size in flat memory."""
    require(actor, Role.READER)
    content = store_content(context, actor, blocks)
    with context.transaction() as session:
        return record_new_dataset(context, session, actor, name, content)


def store_content(context: Context, owner: Actor, blocks: Iterable[bytes], expected: str | None = None) -> Content:
    digest, size, room = hashlib.sha256(), 0, 0
    with context.scratch() as scratch:
        with (scratch / "upload").open("wb") as file:
            for block in blocks:
                size += len(block)
                check_limit(context, size)
                if size > room:
                    with context.transaction() as session:
                        room = require_room(session, owner, size, expected)
                digest.update(block)
                file.write(block)
        check_not_empty(size)
        content = Content(digest.hexdigest(), size)
        if expected not in {None, content.sha256}:
            raise InputError("The bytes sent do not have the stated SHA-256. Was the file changing? Send it again.")
        with context.transaction() as session:
            announce_write(session, dataset_key(content.sha256))
        context.objects.put(dataset_key(content.sha256), scratch / "upload")
    return content


def check_limit(context: Context, size: int) -> None:
    if size > (limit := context.settings.max_upload_size):
        raise LimitError(f"The file is over the limit of {limit.human_readable()} (SCTOP_MAX_UPLOAD_SIZE).")


def check_not_empty(size: int) -> None:
    if size == 0:
        raise ReadError("The file is empty. Check that it was saved or copied in full.")


def lock_content(session: Session, sha256: str) -> None:
    """Keeps a file's object from being deleted while a row for it is added, and the reverse."""
    lock(session, dataset_key(sha256))


def record_new_dataset(context: Context, session: Session, owner: Actor, name: str, content: Content) -> DatasetInfo:
    """Checks the quota once more, since the owner's other uploads may have ended meanwhile."""
    lock_content(session, content.sha256)
    require_room(session, owner, content.size, content.sha256)
    return record_dataset(context, session, owner, name, content)


def record_dataset(context: Context, session: Session, owner: Actor, name: str, content: Content) -> DatasetInfo:
    """Call it only for an owner who has sent these bytes: knowing a digest must grant nothing."""
    lock_content(session, content.sha256)
    if not holds(context.objects, dataset_key(content.sha256)):
        raise UnavailableError("An older copy of the file expired as this one arrived. Send it again.")
    settle_write(session, dataset_key(content.sha256))
    # Provenance shows the name to everyone, so it keeps nothing of the sender's folders.
    name = re.sub(r"[\x00-\x1f\x7f]", "", re.split(r"[/\\]", name)[-1])[:255] or "dataset"
    same = select(Dataset).filter_by(owner_id=owner.id, sha256=content.sha256, name=name).with_for_update()
    dataset = session.scalar(same)
    if dataset is None:
        dataset = Dataset(owner_id=owner.id, name=name, sha256=content.sha256, size=content.size)
        session.add(dataset)
    elif dataset.expires_at is None:
        return DatasetInfo.model_validate(dataset)
    dataset.expires_at = clock(context.settings.retention_seconds)
    session.flush()
    return DatasetInfo.model_validate(dataset)


def remove_expired(context: Context, sha256: str) -> None:
    """Removes the expired datasets that have these bytes, and the bytes unless something else needs them."""
    with context.transaction() as session:
        lock_content(session, sha256)
        session.execute(delete(Dataset).where(Dataset.sha256 == sha256, Dataset.expires_at <= clock()))
        if not is_needed(context, session, sha256):
            context.objects.delete(dataset_key(sha256))


def is_needed(context: Context, session: Session, sha256: str) -> bool:
    return bool(session.scalar(select(Dataset.id).filter_by(sha256=sha256))) or holds(context.objects, kept_key(sha256))


@contextmanager
def dataset_path(context: Context, sha256: str) -> Iterator[PathLike[str]]:
    """A verified local file, to read only. The caller has checked who may use it."""
    with context.scratch() as scratch:
        path = context.objects.local_path(dataset_key(sha256), scratch)
        if file_digest(path) != sha256:
            raise ReadError(f"The stored dataset {sha256[:12]} is damaged. Restore it, or POST the file to /datasets.")
        if context.settings.dask_address and (store := context.objects.url("")).startswith("s3://"):
            from sctop_core.readers import LocalCopy
            from sctop_service.objects.ranged import BucketObject

            yield LocalCopy(path, BucketObject(store, dataset_key(sha256)))
        else:
            yield path
