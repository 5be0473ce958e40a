import time
from typing import Annotated

import anyio
from fastapi import APIRouter, Query

from sctop_service.api import Caller, Paged, Service, WaitingCaller
from sctop_service.jobs import queue
from sctop_service.jobs.schemas import JobInfo, JobState
from sctop_service.paging import Page

router = APIRouter(prefix="/jobs", tags=["jobs"])


@router.get("")
def list_jobs(
    context: Service,
    actor: Caller,
    paging: Paged,
    state: JobState | None = None,
    kind: str | None = None,
    everyone: bool = False,
) -> Page[JobInfo]:
    """Your jobs, newest first, without the long lists in their results. An admin may ask for everyone's."""
    return queue.list_jobs(context, actor, paging, state=state, kind=kind, everyone=everyone)


@router.get("/{job_id}")
async def get_job(
    context: Service,
    actor: WaitingCaller,
    job_id: str,
    wait: Annotated[float, Query(ge=0, le=30, description="Seconds to hold the answer for the job to end.")] = 0,
) -> JobInfo:
    started = time.monotonic()
    while True:
        job = await anyio.to_thread.run_sync(queue.get_job, context, actor, job_id)
        waited = time.monotonic() - started
        if job.finished_at or waited >= wait:
            return job
        await anyio.sleep(min(0.03 + waited / 20, wait - waited))


@router.post("/{job_id}/cancel")
def cancel_job(context: Service, actor: Caller, job_id: str) -> JobInfo:
    return queue.cancel_job(context, actor, job_id)


@router.delete("/{job_id}", status_code=204)
def delete_job(context: Service, actor: Caller, job_id: str) -> None:
    """Removes a job that has ended, with its result."""
    queue.delete_job(context, actor, job_id)
