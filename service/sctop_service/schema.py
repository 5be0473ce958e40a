"""Brings a database to this release's schema, safely when several processes start at once."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text

import sctop_migrations
from sctop_core.errors import ConflictError
from sctop_service.database import database_errors, lock

_MIGRATIONS = Path(sctop_migrations.__file__).parent

# Read from the file names, so that a database that is up to date costs no import of Alembic.
REVISIONS = sorted(path.name.partition("_")[0] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))


def upgrade_schema(engine: Engine) -> None:
    with database_errors():
        with engine.execution_options(reading=True).connect() as connection:
            if stored_revision(connection) == REVISIONS[-1]:
                return
        if engine.dialect.name == "sqlite":
            _prepare_sqlite(engine)
        with engine.begin() as connection:
            migrate(connection, REVISIONS[-1])


def migrate(connection: Connection, revision: str) -> None:
    """Runs in the caller's transaction, so a kill leaves the schema as it was. Other processes wait for its end."""
    from alembic import command
    from alembic.config import Config

    lock(connection, "schema")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "sctop_migrations:")
    command.upgrade(config, revision)


def stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in REVISIONS:
        raise ConflictError(
            f"The database has schema {revision}, and this release knows only up to {REVISIONS[-1]}. "
            "A newer release or another program made it: upgrade sctop-registry, or check SCTOP_DATABASE_URL."
        )
    return revision


def _prepare_sqlite(engine: Engine) -> None:
    from filelock import FileLock

    file = Path(str(engine.url.database))
    # SQLite does not wait for its turn to change the journal mode. The mode then stays with the file.
    with FileLock(file.with_suffix(".lock")), closing(engine.raw_connection()) as connection:
        file.chmod(0o600)
        connection.cursor().execute("PRAGMA journal_mode = WAL").fetchall()
