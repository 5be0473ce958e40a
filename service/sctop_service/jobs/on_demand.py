"""A worker for the life of one command or notebook, which starts only if a job needs it."""

import threading
import time

from sctop_service.context import Context
from sctop_service.jobs.leases import system_backlog
from sctop_service.jobs.worker import Worker


class OnDemandWorker:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._worker: Worker | None = None
        self._starting = threading.Lock()
        context.on_enqueue = self.adopt

    def adopt(self, job_id: str) -> None:
        with self._starting:
            if self._worker is None:
                self._worker = Worker(self._context, personal=True)
                self._worker.start()
        self._worker.adopt(job_id)

    def close(self) -> None:
        """Waits for MLflow to catch up, unless it is down. A user's job that still runs goes back in the queue."""
        try:
            # A command that made no job does not wait for another's mirroring, but does finish a killed one's.
            backlog = system_backlog(self._context, with_running=self._worker is not None)
            for job_id in backlog:
                self.adopt(job_id)
            while backlog:
                time.sleep(0.02)
                backlog &= system_backlog(self._context, with_running=True)
        finally:
            if self._worker:
                self._worker.stop()
