"""Runs a pass over the cells on threads, on any `concurrent.futures` executor, or through a Dask client."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Protocol, Self

from sctop_core.compute.cluster import Cluster
from sctop_core.errors import InputError

Progress = Callable[[str, float], None]


class DaskClient(Protocol):
    def get_executor(self) -> Executor: ...


type Workers = Executor | DaskClient

_EXECUTOR_SLOTS = 32  # an executor does not tell its size
_DENSE_BYTES = 300_000_000
_BLAS_LIMIT = threading.Lock()  # the limit is the process's, so two builds at once would restore it wrongly


@cache
def thread_count() -> int:
    if setting := os.environ.get("SCTOP_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"SCTOP_THREADS is {setting!r}. Set it to a whole number above 0, or leave it unset.")
        return int(setting)
    from joblib import cpu_count  # unlike os.cpu_count, it respects affinity and container limits

    return int(cpu_count())


@cache
def _threads() -> Executor:
    """One pool for the process, so that concurrent requests share the cores."""
    return ThreadPoolExecutor(thread_count(), "sctop")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_threads.cache_clear)  # threads do not survive a fork


@dataclass(frozen=True)
class Runner:
    """Where tasks run, and the part of the caller's progress that they fill."""

    executor: Workers | None = None
    progress: Progress | None = None
    stage: str = ""
    start: float = 0.0
    end: float = 1.0

    @cached_property
    def _cluster(self) -> Cluster | None:
        return None if self.executor is None or isinstance(self.executor, Executor) else Cluster(self.executor)

    @property
    def slots(self) -> int:
        if self.executor is None:
            return thread_count()
        return self._cluster.slots if self._cluster else _EXECUTOR_SLOTS

    @property
    def chunks_per_task(self) -> int:
        """A task for another process should be worth the trip."""
        return 1 if self.executor is None else 16

    def during(self, stage: str, start: float, end: float) -> Self:
        width = self.end - self.start
        part = replace(self, stage=stage, start=self.start + start * width, end=self.start + end * width)
        part.report(0)
        return part

    def report(self, fraction: float) -> None:
        if self.progress:
            self.progress(self.stage, self.start + fraction * (self.end - self.start))

    def map[Task, Outcome](
        self, function: Callable[[Task], Outcome], tasks: Sequence[Task], most_ahead: int | None = None
    ) -> Iterator[Outcome]:
        """Outcomes in order. Few are made ahead of the reader, so memory does not grow with the number of tasks."""
        in_place = len(tasks) == 1 and self.executor is None
        outcomes = map(function, tasks) if in_place else self._submit(function, tasks, most_ahead)
        for done in range(1, len(tasks) + 1):
            yield next(outcomes)  # not through a variable, which would keep a large outcome alive during the next
            self.report(done / len(tasks))

    def reduce[Task, Outcome](
        self,
        function: Callable[[Task], Outcome],
        tasks: Sequence[Task],
        add: Callable[[Outcome, Outcome], None],
        most_ahead: int,
    ) -> Outcome:
        """The first outcome, to which `add` has added the others in order. At most `most_ahead` are held here."""
        if self._cluster:
            return self._cluster.reduce(function, tasks, add, self.report)
        outcomes = self.map(function, tasks, most_ahead)
        total = next(outcomes)
        for outcome in outcomes:
            add(total, outcome)
            del outcome  # before the wait for the next, since it may be large
        return total

    def _submit[Task, Outcome](
        self, function: Callable[[Task], Outcome], tasks: Sequence[Task], most_ahead: int | None
    ) -> Iterator[Outcome]:
        executor = self.executor if isinstance(self.executor, Executor) else _threads()
        submit = self._cluster.submitter(function) if self._cluster else lambda task: executor.submit(function, task)
        ahead = min(4 * self.slots, most_ahead or len(tasks))
        pending: deque[Future[Outcome]] = deque()
        try:
            for task in tasks:
                if len(pending) >= ahead:
                    yield pending.popleft().result()
                pending.append(submit(task))
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def dense_algebra(tasks: int, bytes_each: int) -> Iterator[Runner]:
    """Runs as many tasks at once as fit in memory, and divides BLAS's threads among them: spare ones would spin.

    The pool is its own, because each thread that has run such a task keeps much of its memory.
    """
    from threadpoolctl import ThreadpoolController  # this and joblib are not in the thin client

    at_once = min(tasks, thread_count(), max(2, _DENSE_BYTES // bytes_each))
    with _BLAS_LIMIT:
        blas = ThreadpoolController().select(user_api="blas")
        threads = min([thread_count(), *(library["num_threads"] for library in blas.info())])
        with blas.limit(limits=max(1, threads // at_once)), ThreadPoolExecutor(at_once) as pool:
            yield Runner(pool)
