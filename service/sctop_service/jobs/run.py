"""What a job's handler is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from sctop_core.errors import JobError
from sctop_service.accounts import Actor
from sctop_service.context import Context
from sctop_service.database import clock
from sctop_service.jobs.leases import Lease


@dataclass
class Run:
    """One attempt at a job. An attempt may be killed at any point and followed by another."""

    context: Context
    lease: Lease
    payload: dict[str, Any]
    actor: Actor
    progress: Callable[[str, float], None]
    committed: bool = False

    @property
    def id(self) -> str:
        return self.lease.job_id

    def result_key(self, name: str) -> str:
        """Where to put a result file, which then expires with the job. A stale attempt cannot overwrite it."""
        return f"results/{self.id}/{self.lease.attempt}-{name}"

    def commit(self, write: Callable[[Session], dict[str, Any]]) -> dict[str, Any]:
        """Commits the rows that `write` makes together with the result that it returns, and so ends the job.

        Nothing is written if the job was cancelled, or was given to another worker.
        """
        with self.context.transaction() as session:
            if not self.lease.update(session, progress=1.0):
                raise JobError("The job was cancelled, or another worker has taken it over.")
            result = write(session)
            self.lease.update(session, state="succeeded", stage="", result=result, error=None, finished_at=clock())
        self.committed = True
        return result


# An `UnavailableError` has the job tried again later. Any other error fails it.
Handler = Callable[[Context, Run], dict[str, Any]]
