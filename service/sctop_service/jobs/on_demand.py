"""A worker for the life of one command or notebook, which starts only if a job needs it."""

import logging
import sys
import threading
import time
from contextlib import suppress

from sqlalchemy import select, update

from sctop_client.interruption import Terminated
from sctop_core.errors import JobError, ReadOnlyError, UnavailableError
from sctop_service.context import Context
from sctop_service.database import clock
from sctop_service.jobs.leases import system_backlog
from sctop_service.jobs.models import UNFINISHED, Job
from sctop_service.jobs.worker import Worker

log = logging.getLogger(__name__)


class OnDemandWorker:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._worker: Worker | None = None
        self._starting = threading.Lock()
        self._made: list[str] = []
        context.on_enqueue, context.is_personal = self._take_new, True
        if not context.is_snapshot:
            for job_id in system_backlog(context, with_running=False):  # left by a kill, or by an outage of MLflow
                self.adopt(job_id)

    def adopt(self, job_id: str) -> None:
        with self._starting:
            if self._worker is None:
                self._worker = Worker(self._context, personal=True)
                self._worker.start()
        self._worker.adopt(job_id)

    @property
    def refusal(self) -> ReadOnlyError | None:
        """Why no job will end, however long it is waited for."""
        return self._worker.refusal if self._worker else None

    def finish_mirroring(self) -> None:
        """Waits for MLflow to catch up. That is left to a later command if it is down, or this one is interrupted."""
        if self._worker is None or isinstance(sys.exception(), KeyboardInterrupt | Terminated):
            return
        backlog = system_backlog(self._context, with_running=True)
        failed = select(Job.error).where(Job.id.in_(list(backlog)), Job.error.is_not(None))
        while backlog and not self.refusal:
            time.sleep(0.02)
            backlog &= system_backlog(self._context, with_running=True)
        with self._context.reading() as session:
            if error := session.scalar(failed):
                log.warning("The registry has every change, but MLflow is behind. %s", error["detail"])

    def close(self, *, mirror: bool = True) -> None:
        """Cancels the jobs that were made here and have not ended."""
        if self._worker is None:
            return
        error = {"code": JobError.code, "detail": "The job was cancelled, because the program that started it ended."}
        unfinished = update(Job).where(Job.id.in_(self._made), Job.personal, Job.state.in_(UNFINISHED))
        try:
            with suppress(UnavailableError, ReadOnlyError), self._context.transaction() as session:
                session.execute(unfinished.values(state="cancelled", finished_at=clock(), error=error))
            if mirror:
                self.finish_mirroring()
        finally:
            self._worker.stop()
            self._worker = None

    def _take_new(self, job_id: str) -> None:
        self._made.append(job_id)
        self.adopt(job_id)
