"""What the models share, and an engine that behaves alike on SQLite and PostgreSQL."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    URL,
    Connection,
    DateTime,
    Dialect,
    Engine,
    MetaData,
    Text,
    create_engine,
    event,
    exc,
    func,
    make_url,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeDecorator

from sctop_core.errors import InputError, ReadOnlyError, UnavailableError
from sctop_service.settings import Settings

DATABASE_FILE = "registry.db"
# Without keepalives, a query to a host that has vanished would wait for hours.
_POSTGRESQL_OPTIONS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
# Behind PgBouncer each transaction may get another connection, which does not know this one's prepared statements.
_NO_PREPARING = {"prepare_threshold": None}
# PostgreSQL's for a standby or a read-only transaction, and for a user without the privilege; then SQLite's.
_REFUSED_WRITES = ("25006", "42501", "SQLITE_READONLY")


class Timestamp(TypeDecorator[datetime]):
    """A moment in UTC. SQLite has no time zones, so they are put back on reading."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
        }
    )
    type_annotation_map: ClassVar = {str: Text, datetime: Timestamp, dict[str, Any]: JSON(none_as_null=True)}
    __mapper_args__: Any = {"eager_defaults": True}


class RegistryRecord(Base):
    """One row. A backup and what is restored from it have the identity of the registry that they came from."""

    __tablename__ = "registry"

    identity: Mapped[str] = mapped_column(primary_key=True)


def new_id() -> str:
    """An id that tells nothing of other rows."""
    return uuid.uuid4().hex


class _Clock(FunctionElement[datetime]):
    type = Timestamp()
    inherit_cache = True


@compiles(_Clock, "sqlite")
def _sqlite_clock(element: _Clock, compiler: SQLCompiler, **options: Any) -> str:
    return f"strftime('%Y-%m-%d %H:%M:%f000', 'now', {compiler.process(element.clauses, **options)} || ' seconds')"


@compiles(_Clock, "postgresql")
def _postgresql_clock(element: _Clock, compiler: SQLCompiler, **options: Any) -> str:
    return f"(statement_timestamp() + make_interval(secs => {compiler.process(element.clauses, **options)}))"


def clock(seconds: float = 0) -> FunctionElement[datetime]:
    """The database's time, `seconds` from now. Processes on different machines agree on no other."""
    return _Clock(float(seconds))


def lock(session: Session | Connection, name: str) -> None:
    """Holds a name against other transactions until this one ends. SQLite's single writer already does."""
    connection = session.connection() if isinstance(session, Session) else session
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))


def open_engine(settings: Settings, file: Path) -> Engine:
    """On the SQLite `file`, unless the settings name a server."""
    # Parameters would carry users' data and token hashes into logged errors.
    options = {"hide_parameters": True, "pool_size": 10, "max_overflow": 10}
    if settings.database_url is None:
        engine = create_engine(URL.create("sqlite", database=str(file)), connect_args={"timeout": 60}, **options)
        event.listen(engine, "connect", _configure_sqlite)
        event.listen(engine, "begin", _begin_sqlite)
        return engine
    url = _postgresql_url(settings.database_url.get_secret_value())
    return create_engine(url, pool_pre_ping=True, connect_args=_POSTGRESQL_OPTIONS | _NO_PREPARING, **options)


def _postgresql_url(address: str) -> URL:
    with suppress(ValueError, exc.ArgumentError):
        url = make_url(address)
        # An @ in the host is the rest of a password, which the driver's errors would then show.
        if url.get_backend_name() in {"postgresql", "postgres"} and "@" not in (url.host or ""):
            return url.set(drivername="postgresql+psycopg")
    raise InputError(
        "SCTOP_DATABASE_URL must be like postgresql://user:password@host/name, with any special characters "
        "in the password percent-encoded. Leave it unset for SQLite."
    )


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # the driver's own BEGIN would leave out reads and schema changes
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_sqlite(connection: Connection) -> None:
    # A reader that turns writer fails at once if another has written since, where IMMEDIATE waits for its turn.
    connection.exec_driver_sql("BEGIN" if connection.get_execution_options().get("reading") else "BEGIN IMMEDIATE")


@contextmanager
def database_errors() -> Iterator[None]:
    """Translates outages, refusals, and values that the database cannot hold."""
    try:
        yield
    except (exc.DataError, OverflowError, UnicodeEncodeError) as error:
        raise InputError("A number is too large, or a text has characters that cannot be stored.") from error
    except (exc.DBAPIError, exc.TimeoutError) as error:
        fault = getattr(error, "orig", None)
        if (getattr(fault, "sqlstate", None) or getattr(fault, "sqlite_errorname", "")).startswith(_REFUSED_WRITES):
            raise ReadOnlyError(
                "The registry's database is read-only, or its user lacks a privilege, so nothing was changed. "
                "Point SCTOP_DATABASE_URL at the primary server, as the user who owns the tables."
            ) from error
        if isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError):
            raise UnavailableError("The database cannot be reached, or is busy or full. Try again shortly.") from error
        if type(fault) is sqlite3.DatabaseError:
            raise UnavailableError(f"{DATABASE_FILE} is damaged. Restore a backup into a new SCTOP_HOME.") from error
        raise
