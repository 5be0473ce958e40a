"""A worker for the life of one command or notebook, which starts only if a job needs it."""

import logging
import threading
import time
from datetime import UTC, datetime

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
        self._since = datetime.now(UTC)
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

    def close(self) -> None:
        """Waits for MLflow to catch up, unless it is down. A user's job that still runs goes back in the queue."""
        if self._worker is None:
            return
        try:
            backlog = system_backlog(self._context, with_running=True)
            while backlog:
                time.sleep(0.02)
                backlog &= system_backlog(self._context, with_running=True)
            self._report_lag()
        finally:
            self._worker.stop()

    def _report_lag(self) -> None:
        ours = select(Job.error).where(Job.lane == "system", Job.error.is_not(None), Job.started_at >= self._since)
        with self._context.reading() as session:
            if error := session.scalar(ours):
                log.warning("The registry has your change, but MLflow is behind. %s", error["detail"])
