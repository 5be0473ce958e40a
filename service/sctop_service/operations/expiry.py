"""Removes what has passed its stated time. Workers do this by themselves.

It deletes an object only on the word of its row, so a worker given the wrong database can destroy nothing.
"""

from sqlalchemy import delete, select, update

from sctop_core.errors import JobError
from sctop_core.files.temporary import clear_abandoned
from sctop_service.accounts.models import Token
from sctop_service.context import Context
from sctop_service.database import clock
from sctop_service.datasets.files import remove_expired
from sctop_service.datasets.models import Dataset, Upload
from sctop_service.datasets.uploads import remove_uploads
from sctop_service.jobs.models import Job
from sctop_service.objects.store import delete_folder


def expire(context: Context) -> None:
    if context.scratch_root:
        clear_abandoned(context.scratch_root)
    _expire_datasets(context)
    remove_uploads(context, Upload.expires_at <= clock())
    _expire_jobs(context)
    with context.transaction() as session:
        session.execute(delete(Token).where(Token.kind != "bearer", Token.expires_at < clock()))


def _expire_datasets(context: Context) -> None:
    expired = Dataset.expires_at <= clock()
    with context.reading() as session:
        digests = session.scalars(select(Dataset.sha256).where(expired).distinct()).all()
    for sha256 in digests:
        remove_expired(context, sha256)


def _expire_jobs(context: Context) -> None:
    long_ago = clock(-context.settings.retention_seconds)
    abandoned = update(Job).where(Job.state == "queued", Job.lane != "system", Job.due_at < long_ago)
    error = {"code": JobError.code, "detail": "No worker took the job in time. Is `sctop worker` running?"}
    with context.transaction() as session:
        session.execute(abandoned.values(state="failed", finished_at=clock(), error=error))
        job_ids = session.scalars(select(Job.id).where(Job.finished_at < long_ago)).all()
    for job_id in job_ids:
        delete_folder(context.objects, f"results/{job_id}")
        with context.transaction() as session:
            session.execute(delete(Job).where(Job.id == job_id))
