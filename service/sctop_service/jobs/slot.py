"""One place for a job in a worker: runs an attempt in a child process, and watches over it."""

import logging
import math
import threading
import time
from contextlib import suppress

from sctop_core.errors import UnavailableError
from sctop_service.context import Context
from sctop_service.jobs.leases import Failure, Lease, give_up, renew
from sctop_service.jobs.process import OUT_OF_MEMORY, Duty, Finished, JobProcess, Progress

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
_HEARTBEAT_SECONDS = 1
_PROGRESS_SECONDS = 0.2
_IDLE_SECONDS = 300


class Slot:
    """Keeps its child between jobs, since loading the libraries takes longer than most jobs do."""

    def __init__(self, context: Context, duty: Duty) -> None:
        self._context, self._duty = context, duty
        self._process: JobProcess | None = None
        self._last_used = -math.inf

    def prepare(self) -> JobProcess:
        if self._process is None or not self._process.alive:
            self.close()
            self._process = JobProcess(self._context, self._duty)
        self._last_used = time.monotonic()
        return self._process

    def run(self, lease: Lease, abandon: threading.Event) -> None:
        started = time.monotonic()
        try:
            failure = self._watch(self.prepare(), lease, abandon)
        except Exception:
            self.close()  # or its answer would be taken for the next job's
            raise
        self._last_used = time.monotonic()
        if failure and failure.crashed:
            self.close()
        fields = {"job_id": lease.job_id, "attempt": lease.attempt, "seconds": round(self._last_used - started, 3)}
        log.info("job ended", extra={"fields": fields | {"error": failure and failure.code}})
        if failure:
            give_up(self._context, lease, failure)

    def rest(self) -> None:
        """Gives back the memory of a child that has long had nothing to do."""
        if time.monotonic() - self._last_used > _IDLE_SECONDS:
            self.close()

    def close(self) -> None:
        if self._process:
            self._process.end()
        self._process = None

    def _watch(self, process: JobProcess, lease: Lease, abandon: threading.Event) -> Failure | None:
        settings = self._context.settings
        heartbeat = min(_HEARTBEAT_SECONDS, settings.job_lease_seconds / 4)
        started = renewed = time.monotonic()
        latest = saved = Progress("starting", 0.0)
        process.start(lease)
        while not abandon.is_set():
            message = process.receive(_TICK_SECONDS)
            if isinstance(message, Finished):
                return message.failure
            latest, now = message or latest, time.monotonic()
            if now - started > settings.job_time_limit_seconds:
                limit = f"{settings.job_time_limit_seconds:g} seconds (SCTOP_JOB_TIME_LIMIT_SECONDS)"
                return Failure(f"The job was stopped at the time limit of {limit}.", crashed=True)
            if settings.job_memory_limit and process.memory() > settings.job_memory_limit:
                limit = f"{settings.job_memory_limit.human_readable()} (SCTOP_JOB_MEMORY_LIMIT)"
                return Failure(f"{OUT_OF_MEMORY} The limit is {limit}.", crashed=True)
            if now - renewed > (heartbeat if latest == saved else _PROGRESS_SECONDS):
                renewed, saved = now, latest
                with suppress(UnavailableError):  # the job may outlast the outage; if not, the fence stops it
                    if not renew(self._context, lease, latest.stage, latest.fraction):
                        return Failure("The job was cancelled, or another worker has taken it over.", crashed=True)
        return Failure("The job's worker was shut down.", retry=True, crashed=True)
