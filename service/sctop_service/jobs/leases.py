"""The queue as workers see it. A worker holds a job for as long as it renews the lease."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, aliased

from sctop_core.errors import JobError
from sctop_service.context import Context
from sctop_service.database import clock
from sctop_service.jobs.models import Job

_LONGEST_PAUSE = 60


@dataclass(frozen=True)
class Lease:
    job_id: str
    attempt: int

    def update(self, session: Session, **values: Any) -> bool:
        """The fence: changes the job, and locks it, only while this attempt is the one that runs."""
        held = update(Job).where(Job.id == self.job_id, Job.attempt == self.attempt, Job.state == "running")
        return session.connection().execute(held.values(**values)).rowcount == 1


def ready_jobs(lane: str, only: Collection[str] | None = None) -> Select[Any]:
    other = aliased(Job)
    key_in_use = select(other.id).where(other.key == Job.key, other.state == "running").exists()
    ready = select(Job.id).where(Job.state == "queued", Job.lane == lane, Job.due_at <= clock(), ~key_in_use)
    return (ready if only is None else ready.where(Job.id.in_(only))).order_by(Job.due_at).limit(1)


def claim(context: Context, lane: str, only: Collection[str] | None = None) -> Lease | None:
    """Takes the job that has been ready longest in a lane, or among `only`."""
    ready = ready_jobs(lane, only)
    with context.reading() as session:  # an idle worker should not take SQLite's write lock at each look
        if session.scalar(ready) is None:
            return None
    take = (
        update(Job)
        .where(Job.id == ready.with_for_update(skip_locked=True).correlate(None).scalar_subquery())
        .values(state="running", attempt=Job.attempt + 1, started_at=clock(), stage="starting", progress=0.0)
        .values(due_at=clock(context.settings.job_lease_seconds))
        .returning(Job.id, Job.attempt)
    )
    try:
        with context.transaction() as session:
            taken = session.connection().execute(take).first()
    except IntegrityError:  # another worker took a job with the same key at the same moment
        return None
    return Lease(*taken) if taken else None


def renew(context: Context, lease: Lease, stage: str, progress: float) -> bool:
    """False once the job has ended, was cancelled or has gone to another worker."""
    with context.transaction() as session:
        return lease.update(session, stage=stage, progress=progress, due_at=clock(context.settings.job_lease_seconds))


def give_up(context: Context, lease: Lease, code: str, detail: str, *, retry: bool) -> None:
    with context.transaction() as session:
        _end_attempt(context, session, session.get_one(Job, lease.job_id), lease, code, detail, retry=retry)


def reclaim_expired(context: Context) -> None:
    """Puts back the jobs of workers that died."""
    expired = select(Job).where(Job.state == "running", Job.due_at < clock())
    with context.reading() as session:
        if session.scalar(expired) is None:
            return
    with context.transaction() as session:
        for job in session.scalars(expired.with_for_update(skip_locked=True)).all():
            detail = "The job's worker stopped answering."
            _end_attempt(context, session, job, Lease(job.id, job.attempt), JobError.code, detail, retry=True)


def _end_attempt(
    context: Context, session: Session, job: Job, lease: Lease, code: str, detail: str, *, retry: bool
) -> None:
    # The service's own jobs outlast any outage: MLflow must catch up however long it was away.
    if retry and (job.lane == "system" or lease.attempt < context.settings.job_attempts):
        pause = min(2 ** min(lease.attempt, 10) - 2, _LONGEST_PAUSE)
        lease.update(session, state="queued", stage="", due_at=clock(pause), error={"code": code, "detail": detail})
    else:
        detail += f" It was tried {lease.attempt} times." if retry else ""
        lease.update(session, state="failed", finished_at=clock(), error={"code": code, "detail": detail})
