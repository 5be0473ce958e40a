"""The queue as its users see it: add, look at and cancel jobs."""

from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session, defer

from sctop_core.errors import BusyError, ConflictError, JobError, NotFoundError
from sctop_service.accounts import Actor, Role, require
from sctop_service.context import Context
from sctop_service.database import clock
from sctop_service.jobs.models import UNFINISHED, Job
from sctop_service.jobs.schemas import JobInfo, JobState
from sctop_service.objects.store import delete_folder
from sctop_service.paging import Page, Paging, paginate

# Scoring or copying this much takes about ten seconds.
SHORT_JOB_BYTES = 512 * 2**20
_LONGEST_LIST = 10


def enqueue(
    session: Session,
    kind: str,
    payload: dict[str, Any],
    owner: Actor,
    *,
    title: str = "",
    long: bool = False,
    key: str | None = None,
) -> JobInfo:
    """Adds a job in the caller's transaction. Jobs that share a `key` run one at a time.

    Long jobs, short jobs and those of `SYSTEM` each have a lane of their own, so that none starves the others.
    """
    lane = "system" if owner.id is None else "long" if long else "short"
    if owner.id is not None:
        limit = session.info["settings"].max_queued_jobs
        waiting = select(func.count()).where(Job.owner_id == owner.id, Job.state == "queued")
        if session.scalars(waiting).one() >= limit:
            raise BusyError(f"You have {limit} jobs waiting, which is the limit. Wait for some, or cancel them.")
    job = Job(kind=kind, title=title or kind, payload=payload, owner_id=owner.id, lane=lane, key=key)
    job.personal = session.info["personal"] and lane != "system"
    session.add(job)
    session.flush()
    session.info["enqueued"].append(job.id)
    return JobInfo.model_validate(job)


def find_job(session: Session, actor: Actor, job_id: str, *, lock: bool = False) -> Job:
    require(actor, Role.READER)
    job = session.get(Job, job_id, with_for_update=lock or None)
    if job is None or not actor.may_see(job.owner_id):
        raise NotFoundError(f"There is no job {job_id!r}, or it has expired. `sctop jobs` lists yours.")
    return job


def get_job(context: Context, actor: Actor, job_id: str) -> JobInfo:
    with context.reading() as session:
        return JobInfo.model_validate(find_job(session, actor, job_id))


def list_jobs(
    context: Context,
    actor: Actor,
    paging: Paging,
    *,
    state: JobState | None = None,
    kind: str | None = None,
    everyone: bool = False,
) -> Page[JobInfo]:
    """The caller's jobs, newest first. An admin may ask for everyone's, with the service's own."""
    require(actor, Role.ADMIN if everyone else Role.READER)
    query = select(Job).options(defer(Job.payload)).order_by(Job.created_at.desc(), Job.id)
    if not everyone:
        query = query.where(Job.owner_id == actor.id)
    if kind:
        query = query.where(Job.kind == kind)
    if state:
        query = query.where(Job.state == state)
    with context.reading() as session:
        return paginate(session, query, paging, _in_brief)


def _in_brief(job: Job) -> JobInfo:
    info = JobInfo.model_validate(job)
    info.result = job.result and _without_long_lists(job.result)
    return info


def _without_long_lists(value: Any) -> Any:
    """A result can list thousands of genes or cells, and a page has up to a thousand results."""
    if isinstance(value, dict):
        kept = {key: item for key, item in value.items() if not (isinstance(item, list) and len(item) > _LONGEST_LIST)}
        return {key: _without_long_lists(item) for key, item in kept.items()}
    return [*map(_without_long_lists, value)] if isinstance(value, list) else value


def cancel_job(context: Context, actor: Actor, job_id: str) -> JobInfo:
    """A running job can write nothing from here on, and its worker stops it at the next heartbeat."""
    with context.transaction() as session:
        job = find_job(session, actor, job_id, lock=True)
        if job.state in UNFINISHED:
            job.state, job.finished_at = "cancelled", clock()
            job.error = {"code": JobError.code, "detail": f"The job was cancelled by {actor.name}."}
            session.flush()
        elif job.state != "cancelled":
            raise ConflictError(f"The job has already {job.state}, so it cannot be cancelled.")
        return JobInfo.model_validate(job)


def delete_job(context: Context, actor: Actor, job_id: str) -> None:
    """Removes a job that has ended, with its result. The row goes first, so that a read-only registry loses nothing."""
    with context.transaction() as session:
        job = find_job(session, actor, job_id, lock=True)
        if job.state in UNFINISHED:
            raise ConflictError(f"The job is {job.state}. Cancel it first.")
        session.delete(job)
        session.flush()
        delete_folder(context.objects, f"results/{job.id}")
