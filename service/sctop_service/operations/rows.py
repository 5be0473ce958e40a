"""Copies a registry's lasting rows from one database to another, of either kind."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, delete, false, func, select, true
from sqlalchemy.orm import Session

from sctop_core.errors import ConflictError
from sctop_service.accounts.models import Token, User
from sctop_service.bases.models import BasisRecord, Event
from sctop_service.context import Context
from sctop_service.database import Base, RegistryRecord
from sctop_service.datasets.models import Dataset, Upload
from sctop_service.jobs.models import Job
from sctop_service.writes import Write

# What would soon expire is left out, and with it users' private query files.
_LASTING: dict[str, ColumnElement[bool]] = {
    Token.__tablename__: Token.kind == "bearer",
    Dataset.__tablename__: Dataset.expires_at.is_(None),
    Upload.__tablename__: false(),
    Job.__tablename__: false(),
    Write.__tablename__: false(),
}
_ROWS_AT_ONCE = 100


def check_empty(session: Session) -> None:
    """The admin that a first start makes does not count."""
    used = session.scalar(select(BasisRecord.name)) or session.scalar(select(Dataset.id))
    if used or session.scalars(select(func.count(User.id))).one() > 1:
        raise ConflictError(
            "This registry already has bases, datasets or users, and a restore never overwrites. "
            "Point SCTOP_HOME or SCTOP_DATABASE_URL at an empty one."
        )


def lasting_facts(context: Context) -> set[object]:
    """A registry only ever adds to these, so a state that lacks one of another's is older, or has gone its own way."""
    bearers = select(Token.id).where(Token.kind == "bearer")
    queries: list[Select[Any]] = [
        select(Event.id, Event.at, Event.message),
        select(User.id, User.name),
        bearers,
        bearers.add_columns(Token.revoked_at).where(Token.revoked_at.is_not(None)),
    ]
    with context.reading() as session:
        return {tuple(row) for query in queries for row in session.execute(query)}


def copy_rows(source: Context, target: Context) -> None:
    """Reads one moment's state, and writes it in one transaction."""
    with source.reading() as reader, target.transaction() as writer:
        # SQLite's transactions are snapshots already.
        snapshot = {"isolation_level": "REPEATABLE READ"} if source.engine.dialect.name == "postgresql" else {}
        origin, destination = reader.connection(execution_options=snapshot), writer.connection()
        check_empty(writer)
        for model in (Token, Upload, Job, User, RegistryRecord):
            writer.execute(delete(model))
        for table in Base.metadata.sorted_tables:
            # In the order of their keys, since a version refers to its parent.
            rows = select(table).where(_LASTING.get(table.name, true())).order_by(*table.primary_key)
            for batch in origin.execute(rows.execution_options(yield_per=_ROWS_AT_ONCE)).mappings().partitions():
                destination.execute(table.insert(), [dict(row) for row in batch])
            _continue_numbering(destination, table)


def _continue_numbering(connection: Connection, table: Table) -> None:
    column: Any = table.autoincrement_column
    if connection.dialect.name == "postgresql" and column is not None:
        connection.execute(select(func.setval(func.pg_get_serial_sequence(table.name, column.name), func.max(column))))
