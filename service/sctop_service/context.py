"""The stores that a registry function works on."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from sctop_core.errors import UnavailableError
from sctop_service.cluster import dask_executor
from sctop_service.database import database_errors, open_engine
from sctop_service.objects import disk_errors, open_store
from sctop_service.occupancy import occupy
from sctop_service.schema import upgrade_schema
from sctop_service.settings import Settings


class Context:
    """Safe to share between threads. Make one with `open_context`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.scratch_root = settings.home / "scratch"
        with disk_errors():
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.scratch_root.mkdir(mode=0o700, exist_ok=True)
        self.objects = open_store(settings)
        self.engine = open_engine(settings)
        self.occupancy = ExitStack()  # stays empty in a job's process, which its worker's covers
        self._reader = self.engine.execution_options(reading=True)
        # A worker in this process sets this, to start at once what others find at their next look.
        self.on_enqueue: Callable[[str], None] = lambda job_id: None

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """Commits at the end. SQLite has one writer at a time: keep it short, and never open one inside another."""
        enqueued: list[str] = []
        info = {"settings": self.settings, "enqueued": enqueued}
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
        """A temporary folder on the registry's own disk, since /tmp is often small or in memory."""
        with disk_errors(), TemporaryDirectory(dir=self.scratch_root) as folder:
            yield Path(folder)

    def executor(self) -> AbstractContextManager[Executor | None]:
        """The Dask cluster's, if one is set. None has the core use its own threads."""
        address = self.settings.dask_address
        return dask_executor(address) if address else nullcontext()

    def close(self) -> None:
        self.engine.dispose()
        self.occupancy.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_context(settings: Settings) -> Context:
    """Opens the stores, and brings the database to this release's schema."""
    context = Context(settings)
    try:
        if settings.database_url is None:
            with disk_errors():
                context.occupancy.enter_context(occupy(settings.home))
        upgrade_schema(context.engine, settings.home)
    except BaseException as error:
        context.close()
        if isinstance(error.__cause__, DBAPIError):  # whoever starts a process may know the host and the driver's word
            raise UnavailableError(f"{error} The driver says: {error.__cause__.orig}") from None
        raise
    return context
