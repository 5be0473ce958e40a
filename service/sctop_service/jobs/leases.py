"""The queue as workers see it. A worker holds a job for as long as it renews the lease."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, aliased

from sctop_core.errors import JobError
from sctop_service.context import Context
from sctop_service.database import clock
from sctop_service.jobs.models import UNFINISHED, Job

_LONGEST_PAUSE = 60


@dataclass(frozen=True)
class Lease:
    job_id: str
    attempt: int
    lane: str

    def update(self, session: Session, **values: Any) -> bool:
        """The fence: changes the job, and locks it, only while this attempt is the one that runs."""
        held = update(Job).where(Job.id == self.job_id, Job.attempt == self.attempt, Job.state == "running")
        return session.connection().execute(held.values(**values)).rowcount == 1


@dataclass(frozen=True)
class Failure:
    detail: str
    code: str = JobError.code
    retry: bool = False
    crashed: bool = False  # its process has ended, or must be ended


def _is_ready(lane: str, only: Collection[str] | None) -> ColumnElement[bool]:
    other = aliased(Job)
    key_in_use = select(other.id).where(other.key == Job.key, other.state == "running").exists()
    is_ours = ~Job.personal if only is None else Job.id.in_(only)
    return (Job.state == "queued") & (Job.lane == lane) & (Job.due_at <= clock()) & ~key_in_use & is_ours


def claim(context: Context, lane: str, only: Collection[str] | None = None) -> Lease | None:
    """Takes a job of a lane, or one among `only`. Users take turns, so that one's long queue holds up no other."""
    is_ready = _is_ready(lane, only)
    waiting = (
        select(Job.owner_id, func.min(Job.due_at).label("since")).where(is_ready).group_by(Job.owner_id).subquery()
    )
    last_turn = select(func.max(Job.started_at)).where(Job.owner_id == waiting.c.owner_id, Job.lane == lane)
    in_turn = select(waiting.c.owner_id).order_by(last_turn.scalar_subquery().nulls_first(), waiting.c.since)
    with context.reading() as session:  # an idle worker should not take SQLite's write lock at each look
        if (turn := session.execute(in_turn.limit(1)).first()) is None:
            return None
    ready = select(Job.id).where(is_ready, Job.owner_id == turn.owner_id).order_by(Job.due_at).limit(1)
    take = (
        update(Job)
        .where(Job.id == ready.with_for_update(skip_locked=True).correlate(None).scalar_subquery())
        .values(state="running", attempt=Job.attempt + 1, started_at=clock(), stage="starting", progress=0.0)
        .values(due_at=clock(context.settings.job_lease_seconds))
        .returning(Job.id, Job.attempt, Job.lane)
    )
    try:
        with context.transaction() as session:
            taken = session.connection().execute(take).first()
    except IntegrityError:  # another worker took a job with the same key at the same moment
        return None
    return Lease(*taken) if taken else None


def renew(context: Context, lease: Lease, stage: str, progress: float) -> bool:
    """False once the job was cancelled or has gone to another worker."""
    with context.transaction() as session:
        if lease.update(session, stage=stage, progress=progress, due_at=clock(context.settings.job_lease_seconds)):
            return True
        # A handler may tidy up after it has committed.
        return bool(session.scalar(select(Job.id).filter_by(id=lease.job_id, attempt=lease.attempt, state="succeeded")))


def give_up(context: Context, lease: Lease, failure: Failure) -> None:
    with context.transaction() as session:
        _end_attempt(context, session, lease, failure)


def reclaim_expired(context: Context) -> None:
    """Puts back the jobs of workers that died."""
    expired = select(Job.id, Job.attempt, Job.lane).where(Job.state == "running", Job.due_at < clock())
    with context.reading() as session:
        if session.scalar(expired) is None:
            return
    with context.transaction() as session:
        for job in session.execute(expired.with_for_update(skip_locked=True)).all():
            _end_attempt(context, session, Lease(*job), Failure("The job's worker stopped answering.", retry=True))


def system_backlog(context: Context, *, with_running: bool) -> set[str]:
    """The service's own jobs that could run now, which leaves out those that wait for an outage to end."""
    due = Job.due_at <= clock()
    backlog = select(Job.id).where(Job.state.in_(UNFINISHED), Job.lane == "system")
    with context.reading() as session:
        return set(session.scalars(backlog.where(due | (Job.state == "running") if with_running else due)))


def _end_attempt(context: Context, session: Session, lease: Lease, failure: Failure) -> None:
    has_attempts = lease.attempt < context.settings.job_attempts
    if lease.lane == "system":  # MLflow must catch up however long it was away
        again = failure.retry or (failure.crashed and has_attempts)
    else:
        again = failure.retry and has_attempts
    error = {"code": failure.code, "detail": failure.detail}
    if again:
        pause = min(2**lease.attempt - 2, _LONGEST_PAUSE)
        lease.update(session, state="queued", stage="", due_at=clock(pause), error=error)
    else:
        error["detail"] += f" It was tried {lease.attempt} times." if failure.retry else ""
        lease.update(session, state="failed", finished_at=clock(), error=error)
