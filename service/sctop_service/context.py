"""The stores that a registry function works on."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Self

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from sctop_core.errors import NotFoundError, ReadOnlyError, SctopError, StoreError
from sctop_core.files.temporary import TemporaryFolder
from sctop_service.cluster import dask_executor
from sctop_service.database import DATABASE_FILE, RegistryRecord, database_errors, open_engine
from sctop_service.objects import disk_errors, open_store
from sctop_service.occupancy import occupy
from sctop_service.schema import stored_revision, upgrade_schema
from sctop_service.settings import Settings
from sctop_service.snapshot import copy_database


class Context:
    """Safe to share between threads. Make one with `open_context`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.resources = ExitStack()
        file = settings.home / DATABASE_FILE
        with disk_errors():
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.home_is_writable = all(os.access(path, os.W_OK) for path in (settings.home, file) if path.exists())
            # On the registry's own disk where it can be, since /tmp is often small or in memory.
            self.scratch_root = settings.home / "scratch" if self.home_is_writable else None
            if self.scratch_root:
                self.scratch_root.mkdir(mode=0o700, exist_ok=True)
            self.is_snapshot = settings.database_url is None and not self.home_is_writable and file.exists()
            if self.is_snapshot:  # unlike the original, it can be brought to this release's schema
                copy_database(file, file := self.resources.enter_context(self.scratch()) / DATABASE_FILE)
        self.objects = open_store(settings)
        self.engine = open_engine(settings, file)
        self._reader = self.engine.execution_options(reading=True)
        # A worker in this process sets this, to start at once what others find at their next look.
        self.on_enqueue: Callable[[str], None] = lambda job_id: None
        self.is_personal = False  # whether it lives inside one command or notebook, whose jobs end with it

    @cached_property
    def identity(self) -> str:
        with self.reading() as session:
            return session.scalars(select(RegistryRecord.identity)).one()

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """Commits at the end. SQLite has one writer at a time: keep it short, and never open one inside another."""
        if self.is_snapshot:
            raise ReadOnlyError(
                f"The registry in {self.settings.home} is read-only, so nothing was changed. To get one that you can "
                "change, back it up with `sctop admin backup`, and restore that into another SCTOP_HOME."
            )
        enqueued: list[str] = []
        info = {"settings": self.settings, "enqueued": enqueued, "personal": self.is_personal}
        with database_errors(), Session(self.engine, expire_on_commit=False, info=info) as session, session.begin():
            yield session
        for job_id in enqueued:
            self.on_enqueue(job_id)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with database_errors(), Session(self._reader) as session:
            yield session

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with disk_errors(), TemporaryFolder(self.scratch_root) as folder:
            yield folder

    def executor(self) -> AbstractContextManager[Executor | None]:
        """The Dask cluster's, if one is set. None has the core use its own threads."""
        address = self.settings.dask_address
        return dask_executor(address) if address else nullcontext()

    def close(self) -> None:
        self.engine.dispose()
        self.resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_context(settings: Settings, *, create: bool = True) -> Context:
    """Opens the stores, and brings the database to this release's schema."""
    is_embedded = settings.database_url is None
    absence = NotFoundError(
        f"There is no registry in {settings.place}. Give "
        "this command the registry's own SCTOP_ settings, or make a new registry with `sctop admin setup`."
    )
    if is_embedded and not create and not (settings.home / DATABASE_FILE).exists():
        raise absence
    context = Context(settings)
    try:
        if is_embedded and not context.is_snapshot:
            with disk_errors():
                context.resources.enter_context(occupy(settings.home))
        if not create:
            with context.reading() as session:
                if stored_revision(session.connection()) is None:
                    raise absence
        upgrade_schema(context.engine)
    except BaseException as error:
        context.close()
        # Whoever starts a process may know the host and the driver's word.
        if isinstance(error, DBAPIError):
            raise StoreError(
                "The database refused the registry's tables. Give the registry an empty database of its own. "
                f"The driver says: {error.orig}"
            ) from None
        if isinstance(error, SctopError) and isinstance(error.__cause__, DBAPIError):
            raise type(error)(f"{error} The driver says: {error.__cause__.orig}") from None
        raise
    return context
