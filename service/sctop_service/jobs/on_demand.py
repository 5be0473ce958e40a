"""A worker for the life of one command or notebook, which starts only if a job needs it."""

import logging
import threading
import time

from sqlalchemy import select

from sctop_service.context import Context
from sctop_service.jobs.leases import system_backlog
from sctop_service.jobs.models import Job
from sctop_service.jobs.worker import Worker

log = logging.getLogger(__name__)


class OnDemandWorker:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._worker: Worker | None = None
        self._starting = threading.Lock()
        context.on_enqueue = self.adopt
        for job_id in system_backlog(context, with_running=False):  # left by a kill, or by an outage of MLflow
            self.adopt(job_id)

    def adopt(self, job_id: str) -> None:
        with self._starting:
            if self._worker is None:
                self._worker = Worker(self._context, personal=True)
                self._worker.start()
        self._worker.adopt(job_id)

    def finish_mirroring(self) -> None:
        """Waits for MLflow to catch up. If it is down, that is reported and left to a later command."""
        if self._worker is None or not (backlog := system_backlog(self._context, with_running=True)):
            return
        failed = select(Job.error).where(Job.id.in_(list(backlog)), Job.error.is_not(None))
        while backlog:
            time.sleep(0.02)
            backlog &= system_backlog(self._context, with_running=True)
        with self._context.reading() as session:
            if error := session.scalar(failed):
                log.warning("The registry has every change, but MLflow is behind. %s", error["detail"])

    def close(self) -> None:
        """A user's job that still runs goes back in the queue."""
        try:
            self.finish_mirroring()
        finally:
            if self._worker:
                self._worker.stop()
