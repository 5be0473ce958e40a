"""Removes what a kill left behind: objects that nothing refers to."""

from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from sctop_core.errors import ConflictError
from sctop_service.bases.models import Version
from sctop_service.context import Context
from sctop_service.database import clock, lock
from sctop_service.datasets.models import Dataset, Upload
from sctop_service.jobs.models import Job
from sctop_service.operations.expiry import expire

# Objects are written before their rows commit, so a young one may be about to gain a reference.
MINIMUM_AGE = timedelta(days=1)

# Each folder of the store, and the column whose values name what lies in it.
_REFERENCES = {"bundles": Version.digest, "datasets": Dataset.sha256, "uploads": Upload.id, "results": Job.id}


@dataclass
class Garbage:
    keys: list[str] = field(default_factory=list)
    size: int = 0


def collect_garbage(context: Context, *, dry_run: bool = False) -> Garbage:
    with context.reading() as session:
        _check_same_registry(context, session)
    if not dry_run:
        expire(context)
    garbage = Garbage()
    for folder, column in _REFERENCES.items():
        with context.reading() as session:
            cutoff = session.scalars(select(clock())).one() - MINIMUM_AGE
            referenced = set(session.scalars(select(column)))
        for item in context.objects.list(folder):
            name = item.key.split("/")[1]
            if name in referenced or item.modified >= cutoff:
                continue
            with context.transaction() as session:
                lock(session, item.key)  # the same bytes may have been uploaded again since the listing
                if session.scalar(select(column).where(column == name)):
                    continue
                garbage.keys.append(item.key)
                garbage.size += item.size
                if not dry_run:
                    context.objects.delete(item.key)
    return garbage


def _check_same_registry(context: Context, session: Session) -> None:
    """To the wrong database, every bundle looks like garbage."""
    stored = {item.key.split("/")[1] for item in context.objects.list("bundles")}
    if stored and stored.isdisjoint(session.scalars(select(Version.digest))):
        raise ConflictError(
            "The object store has bundles, and the database knows none of them, so nothing was removed. "
            "Check that SCTOP_DATABASE_URL and SCTOP_STORAGE_URL belong to the same registry."
        )
