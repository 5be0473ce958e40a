"""The caller's jobs, and the page on which to wait for one."""

from typing import Any

from fastapi import APIRouter, Request, Response

from sctop_core.errors import NotFoundError
from sctop_service import jobs
from sctop_service.accounts import Actor
from sctop_service.api import Caller, Paged, Service
from sctop_service.context import Context
from sctop_service.web import links
from sctop_service.web.rendering import redirect, render

router = APIRouter(prefix="/jobs")


@router.get("")
def jobs_page(request: Request, context: Service, actor: Caller, paging: Paged) -> Response:
    return render(request, "jobs.html", jobs=jobs.list_jobs(context, actor, paging), paging=paging)


@router.get("/{job_id}")
def job_page(request: Request, context: Service, actor: Caller, job_id: str) -> Response:
    job = jobs.get_job(context, actor, job_id)
    outcome = links.outcome(job)
    note = (job.result or {}).get("note")
    return redirect(outcome) if outcome and not note else render(request, "job.html", job=job, note=note)


@router.post("/{job_id}/cancel")
def cancel_job(context: Service, actor: Caller, job_id: str) -> Response:
    return redirect(links.job(jobs.cancel_job(context, actor, job_id)))


def finished_job(context: Context, actor: Actor, job_id: str, kind: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """What a job was asked and what it found, for the page that shows its outcome."""
    with context.reading() as session:
        job = jobs.find_job(session, actor, job_id)
        if job.kind != kind or job.result is None:
            raise NotFoundError(f"The job {job_id!r} has no result for this page. Open it from your list of jobs.")
        return job.payload, job.result
