"""Takes jobs from the queue. Any number of workers may share a database."""

import logging
import threading
import time
from collections.abc import Callable

from sctop_core.errors import ReadOnlyError, UnavailableError
from sctop_service.context import Context
from sctop_service.jobs.leases import claim, reclaim_expired
from sctop_service.jobs.process import Duty
from sctop_service.jobs.slot import Slot
from sctop_service.operations.expiry import expire

log = logging.getLogger(__name__)

_MIRRORING = ("sctop_service.mirror.tasks",)  # all that the lane "system" does, which so starts without the core
TASK_MODULES = tuple(f"sctop_service.{subject}.tasks" for subject in ("datasets", "bases", "mirror", "scoring"))
_POLL_SECONDS = 0.25
_EXPIRY_SECONDS = 600


class Worker:
    """Has a thread for each slot.

    A `personal` one belongs to a command, which may end at any moment: of users' jobs it runs only those it adopts.
    """

    def __init__(self, context: Context, *, personal: bool = False, task_modules: tuple[str, ...] = TASK_MODULES):
        self._context = context
        self._adopted: frozenset[str] | None = frozenset() if personal else None
        self._adopting = threading.Lock()
        self._stopping, self._abandon = threading.Event(), threading.Event()
        self._mirroring_ahead = threading.Event()
        self.refusal: ReadOnlyError | None = None  # why it could not take or end a job
        self._wakers: list[threading.Event] = []
        self._threads = [threading.Thread(target=self._keep_house, daemon=True)]
        for lane in ["system", *["short", "long"] * context.settings.worker_slots]:
            slot = Slot(context, Duty(lane, personal, _MIRRORING if lane == "system" else task_modules))
            self._wakers.append(threading.Event())
            self._threads.append(threading.Thread(target=self._serve, args=(lane, slot, self._wakers[-1]), daemon=True))

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def adopt(self, job_id: str) -> None:
        """Has the worker look at the queue now, for a job that was just added."""
        with self._adopting:
            if self._adopted is not None:
                self._adopted |= {job_id}
        self._wake()

    def stop(self, grace_seconds: float = 0) -> None:
        """Takes no more jobs, gives the running ones time to end, and puts the rest back in the queue."""
        self._stopping.set()
        self._wake()
        deadline = time.monotonic() + grace_seconds
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._abandon.set()
        for thread in self._threads:
            thread.join()

    def _wake(self) -> None:
        for waker in self._wakers:
            waker.set()

    def _serve(self, lane: str, slot: Slot, waker: threading.Event) -> None:
        def run_next() -> None:
            waker.clear()
            if lease := claim(self._context, lane, None if lane == "system" else self._adopted):
                self.refusal = None
                if lane == "long" and self._adopted is not None:
                    self._mirroring_ahead.set()
                slot.run(lease, self._abandon)
                self._wake()  # the job may have added others, or freed their key
            elif lane == "system" and self._mirroring_ahead.is_set():
                # A command waits for MLflow after its build, so MLflow is loaded meanwhile.
                self._mirroring_ahead.clear()
                slot.prepare()
            elif not self._stopping.is_set():
                slot.rest()
                waker.wait(_POLL_SECONDS)

        self._repeat(run_next)
        slot.close()

    def _keep_house(self) -> None:
        next_expiry = time.monotonic()

        def sweep() -> None:
            nonlocal next_expiry
            reclaim_expired(self._context)
            if time.monotonic() >= next_expiry:
                next_expiry += _EXPIRY_SECONDS
                expire(self._context)
            self._stopping.wait(1)

        self._repeat(sweep)

    def _repeat(self, step: Callable[[], None]) -> None:
        """Outlasts any failure. A job that it leaves behind comes back when its lease ends."""
        while not self._stopping.is_set():
            try:
                step()
            except (UnavailableError, ReadOnlyError) as error:
                if isinstance(error, ReadOnlyError) and self._adopted is not None:
                    self.refusal = error  # a command that only reads need not hear of it
                else:
                    log.warning("%s", error, extra={"fields": {"cause": repr(error.__cause__)}})
                self._stopping.wait(1)
            except Exception:
                log.exception("the worker failed unexpectedly")
                self._stopping.wait(1)
