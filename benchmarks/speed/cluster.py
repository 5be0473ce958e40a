"""A million cells on a Dask cluster of this machine's cores, beside the same work on threads."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client

import sctop_core
from benchmarks.speed.inputs import LABEL, write_atlas
from benchmarks.speed.measure import duration, row, table
from sctop_core.compute.parallel import thread_count
from tests.service.harness.programs import Program, free_port

_QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
_KEEPING_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**26), "MALLOC_MMAP_THRESHOLD_": str(2**25)}


def cluster(folder: Path) -> None:
    table("A million cells on Dask", "chunks run on", "build", "this process's CPU", "score", "this process's CPU")
    write_atlas(path := folder / "cluster.h5ad", 1_000_000, by_columns=False)
    row("threads", *_times(path, None))
    for name, variables in (("Dask as it comes", {}), ("Dask with the two `MALLOC_` settings", _KEEPING_MEMORY)):
        with _workers(folder, variables) as executor:
            row(name, *_times(path, executor))
    path.unlink()


def _times(path: Path, executor: Executor | None) -> list[str]:
    clocks = [(time.perf_counter(), time.process_time())]
    basis = sctop_core.build(path, LABEL, executor=executor)
    clocks.append((time.perf_counter(), time.process_time()))
    deque(basis.score_chunks(path, executor=executor), maxlen=0)
    clocks.append((time.perf_counter(), time.process_time()))
    return [duration(clocks[step + 1][clock] - clocks[step][clock]) for step in range(2) for clock in range(2)]


@contextmanager
def _workers(folder: Path, variables: dict[str, str]) -> Iterator[Executor]:
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    scheduler = ["dask", "scheduler", "--port", str(port), *_QUIET]
    workers = ["dask", "worker", address, "--nworkers", str(thread_count()), "--nthreads", "1", *_QUIET]
    with ExitStack() as stack:
        for command in (scheduler, workers):
            stack.callback(Program(command, folder / "dask.log", env=variables, cwd=folder).start().kill)
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(thread_count())
        client.run(sctop_core.warm_up)
        yield client
