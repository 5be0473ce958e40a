"""Stores datasets, and gives them to those who may use them."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike

from sqlalchemy import or_, select, update
from sqlalchemy.orm import Session

from sctop_core.digests import file_digest
from sctop_core.errors import ConflictError, InputError, LimitError, NotFoundError, ReadError, UnavailableError
from sctop_service.accounts import Actor, Role, require
from sctop_service.context import Context
from sctop_service.database import clock, lock
from sctop_service.datasets.models import Dataset
from sctop_service.datasets.schemas import DatasetInfo
from sctop_service.paging import Page, Paging, paginate

LIVE = or_(Dataset.expires_at.is_(None), Dataset.expires_at > clock())


@dataclass(frozen=True)
class Content:
    sha256: str
    size: int


def dataset_key(sha256: str) -> str:
    return f"datasets/{sha256}"


def store_dataset(context: Context, actor: Actor, name: str, blocks: Iterable[bytes]) -> DatasetInfo:
    """Takes a file of any size in flat memory."""
    require(actor, Role.READER)
    content = store_content(context, blocks)
    with context.transaction() as session:
        return record_dataset(context, session, actor, name, content)


def store_content(context: Context, blocks: Iterable[bytes], expected: str | None = None) -> Content:
    digest, size = hashlib.sha256(), 0
    with context.scratch() as scratch:
        with (scratch / "upload").open("wb") as file:
            for block in blocks:
                size += len(block)
                check_limit(context, size)
                digest.update(block)
                file.write(block)
        check_not_empty(size)
        content = Content(digest.hexdigest(), size)
        if expected not in {None, content.sha256}:
            raise InputError("The bytes sent do not have the stated SHA-256. Was the file changing? Send it again.")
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


def record_dataset(context: Context, session: Session, owner: Actor, name: str, content: Content) -> DatasetInfo:
    """Call it only for an owner who has sent these bytes: knowing a digest must grant nothing."""
    lock_content(session, content.sha256)
    try:
        context.objects.stat(dataset_key(content.sha256))
    except NotFoundError:
        raise UnavailableError("An older copy of the file expired as this one arrived. Send it again.") from None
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


def find_dataset(session: Session, actor: Actor, dataset_id: str) -> Dataset:
    require(actor, Role.READER)
    dataset = session.scalar(select(Dataset).where(Dataset.id == dataset_id, LIVE))
    if dataset is None or not actor.may_see(dataset.owner_id):
        raise NotFoundError(f"There is no dataset {dataset_id!r}, or it has expired. Upload the file again.")
    return dataset


def use_dataset(session: Session, actor: Actor, dataset_id: str) -> Dataset:
    """Finds a dataset for a job that this transaction adds, and puts off its expiry."""
    dataset = find_dataset(session, actor, dataset_id)
    _set_expiry(session, dataset_id, session.info["settings"].retention_seconds)
    return dataset


def keep_datasets(session: Session, dataset_ids: Collection[str]) -> None:
    """Marks datasets as a version's, in the transaction that adds it. They then never expire."""
    keep = update(Dataset).where(Dataset.id.in_(dataset_ids), LIVE).values(expires_at=None).returning(Dataset.id)
    if set(session.scalars(keep)) != set(dataset_ids):
        raise NotFoundError("A dataset was deleted while the job ran. Upload the file again.")


def get_dataset(context: Context, actor: Actor, dataset_id: str) -> DatasetInfo:
    with context.reading() as session:
        return DatasetInfo.model_validate(find_dataset(session, actor, dataset_id))


def delete_dataset(context: Context, actor: Actor, dataset_id: str) -> None:
    """Has it expire now. A worker then removes the bytes, unless another dataset shares them."""
    with context.transaction() as session:
        find_dataset(session, actor, dataset_id)
        if not _set_expiry(session, dataset_id, 0):
            raise ConflictError("A version was built from this dataset, so it is kept for good.")


def _set_expiry(session: Session, dataset_id: str, seconds: float) -> bool:
    expiring = update(Dataset).where(Dataset.id == dataset_id, Dataset.expires_at.is_not(None))
    return session.scalar(expiring.values(expires_at=clock(seconds)).returning(Dataset.id)) is not None


def list_datasets(context: Context, actor: Actor, paging: Paging) -> Page[DatasetInfo]:
    require(actor, Role.READER)
    query = select(Dataset).where(Dataset.owner_id == actor.id, LIVE).order_by(Dataset.created_at.desc(), Dataset.id)
    with context.reading() as session:
        return paginate(session, query, paging, DatasetInfo.model_validate)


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
