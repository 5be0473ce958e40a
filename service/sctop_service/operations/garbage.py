"""Removes what a kill left in the store, and only what can be shown to be that."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from sctop_service.bases.bundles import bundle_key
from sctop_service.bases.models import Version
from sctop_service.bases.records import list_entries
from sctop_service.context import Context
from sctop_service.database import clock, lock
from sctop_service.datasets.files import is_needed
from sctop_service.datasets.models import Dataset, Upload
from sctop_service.jobs.models import Job
from sctop_service.objects import StoredObject
from sctop_service.operations.expiry import expire
from sctop_service.operations.recovery import describe, lost_entries
from sctop_service.writes import Write, settle_write

# Objects are written before their rows commit, so a young one may be about to gain a reference.
MINIMUM_AGE = timedelta(days=1)

# Each folder of the store, and the column whose values name what lies in it.
_REFERENCES = {"bundles": Version.digest, "datasets": Dataset.sha256, "uploads": Upload.id, "results": Job.id}


@dataclass
class Garbage:
    keys: list[str] = field(default_factory=list)
    size: int = 0
    lost: list[str] = field(default_factory=list)  # versions that `recover` can take back in
    unknown: list[str] = field(default_factory=list)  # what else the database does not know, and was kept


def collect_garbage(context: Context, *, dry_run: bool = False) -> Garbage:
    if not dry_run:
        expire(context)
    garbage = Garbage(lost=[describe(entry) for entry in lost_entries(context)])
    recorded = {bundle_key(entry.digest) for entry in list_entries(context)}
    for folder in _REFERENCES:
        for key, items in _unreferenced(context, folder).items():
            with context.reading() if dry_run else context.transaction() as session:
                lock(session, key)  # the same bytes may have been written again since the listing
                if key in recorded or _is_needed(context, session, key):
                    continue
                since = _abandoned_since(context, session, key, max(item.modified for item in items))
                if since is None:
                    garbage.unknown.append(key)
                elif session.scalars(select(clock())).one() - since > MINIMUM_AGE:
                    garbage.keys += [item.key for item in items]
                    garbage.size += sum(item.size for item in items)
                    if not dry_run:
                        settle_write(session, key)
                        for item in items:
                            context.objects.delete(item.key)
    return garbage


def _is_needed(context: Context, session: Session, key: str) -> bool:
    folder, name = key.split("/")
    if folder == "datasets":
        return is_needed(context, session, name)
    return session.scalar(select(_REFERENCES[folder]).where(_REFERENCES[folder] == name)) is not None


def _abandoned_since(context: Context, session: Session, key: str, written: datetime) -> datetime | None:
    """None where nothing shows that it was abandoned."""
    if key.startswith(("uploads/", "results/")):  # they expire, whichever database knows them
        return written + timedelta(seconds=context.settings.retention_seconds)
    write = session.get(Write, key)
    return max(written, write.started_at) if write else None


def _unreferenced(context: Context, folder: str) -> dict[str, list[StoredObject]]:
    with context.reading() as session:
        referenced = set(session.scalars(select(_REFERENCES[folder])))
    found = defaultdict(list)
    for item in context.objects.list(folder):
        if (name := item.key.split("/")[1]) not in referenced:
            found[f"{folder}/{name}"].append(item)
    return found
