"""A Dask cluster as the executor of a job's row chunks."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from sctop_core.errors import InputError, JobError, UnavailableError


@contextmanager
def dask_executor(address: str) -> Iterator[Any]:
    """Dask itself runs a dead worker's tasks again. If the scheduler dies, the whole job is tried again."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise InputError("SCTOP_DASK_ADDRESS is set, but Dask is missing. Install sctop-registry[dask].") from None

    unreachable = UnavailableError("The Dask scheduler cannot be reached. Check it, and SCTOP_DASK_ADDRESS.")
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except OSError as error:
        raise unreachable from error
    try:
        with client:
            yield client
    except KilledWorker as error:
        raise JobError("The job crashed several Dask workers. They may need more memory.") from error
    except (CancelledError, CommClosedError) as error:
        raise unreachable from error
