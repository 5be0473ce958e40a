"""Queues the work of bringing MLflow up to date, so that an outage of MLflow delays it and loses nothing."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from sctop_service.accounts import SYSTEM
from sctop_service.bases.models import BasisRecord
from sctop_service.context import Context
from sctop_service.jobs import enqueue


def request_mirror(session: Session, name: str, *, afresh: bool = False) -> None:
    # One job covers all the changes of a transaction. The key keeps two workers from both adding a version.
    requested = session.info.setdefault("mirrored", set())
    if name not in requested:
        requested.add(name)
        payload = {"name": name, "afresh": afresh}
        enqueue(session, "mirror", payload, SYSTEM, title=f"Mirror {name} to MLflow", key=f"mirror:{name}")


def request_rebuild(context: Context) -> int:
    """Has each basis's registered model made again from nothing. Returns the number of jobs queued."""
    with context.transaction() as session:
        names = session.scalars(select(BasisRecord.name)).all()
        for name in names:
            request_mirror(session, name, afresh=True)
    return len(names)
