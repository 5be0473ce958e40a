"""Writes to the object store, which come before the rows that name them.

Each is announced in the database first. Only an announcement that nothing followed proves an object to be abandoned: to
a database that is older than the store, or another registry's, a published bundle is just as unknown.
"""

import uuid
from datetime import datetime

from sqlalchemy import delete
from sqlalchemy.orm import Mapped, Session, mapped_column

from sctop_service.context import Context
from sctop_service.database import Base, clock, lock


class Write(Base):
    __tablename__ = "writes"

    key: Mapped[str] = mapped_column(primary_key=True)  # of an object, or of a folder of them
    started_at: Mapped[datetime] = mapped_column(default=clock())


def announce_write(session: Session, key: str) -> None:
    lock(session, key)
    settle_write(session, key)
    session.add(Write(key=key))


def settle_write(session: Session, key: str) -> None:
    """Call it in the transaction that adds the row which names the object."""
    session.execute(delete(Write).where(Write.key == key))


def put_bytes(context: Context, key: str, content: bytes) -> None:
    with context.scratch() as scratch:
        (scratch / "object").write_bytes(content)
        context.objects.put(key, scratch / "object")


def check_store(context: Context) -> None:
    """Does all that the registry does to its store, so that a missing permission shows before a user meets it."""
    context.objects.check()
    key = f"uploads/{uuid.uuid4().hex}"
    put_bytes(context, key, b"check")
    try:
        b"".join(context.objects.read(key))
    finally:
        context.objects.delete(key)
