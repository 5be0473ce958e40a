"""Removes what has passed its stated time. Workers do this by themselves.

It deletes an object only on the word of its row, so a worker given the wrong database can destroy nothing.
"""

import shutil
import time
from contextlib import suppress

from sqlalchemy import delete, select, update

from sctop_core.errors import JobError
from sctop_service.accounts.models import Token
from sctop_service.context import Context
from sctop_service.database import clock
from sctop_service.datasets.files import dataset_key, lock_content
from sctop_service.datasets.models import Dataset, Upload
from sctop_service.datasets.uploads import delete_parts
from sctop_service.jobs.models import Job


def expire(context: Context) -> None:
    clear_scratch(context)
    _expire_datasets(context)
    _expire_uploads(context)
    _expire_jobs(context)
    with context.transaction() as session:
        session.execute(delete(Token).where(Token.kind != "bearer", Token.expires_at < clock()))


def clear_scratch(context: Context) -> None:
    """Removes the temporary folders of killed processes, once they are older than any job or upload can be."""
    cutoff = time.time() - context.settings.job_time_limit_seconds - 86400
    for folder in context.scratch_root.iterdir():
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < cutoff:
                shutil.rmtree(folder, ignore_errors=True)


def _expire_datasets(context: Context) -> None:
    expired = Dataset.expires_at <= clock()
    with context.reading() as session:
        digests = session.scalars(select(Dataset.sha256).where(expired).distinct()).all()
    for sha256 in digests:
        with context.transaction() as session:
            lock_content(session, sha256)
            session.execute(delete(Dataset).where(Dataset.sha256 == sha256, expired))
            if not session.scalar(select(Dataset.id).where(Dataset.sha256 == sha256)):
                context.objects.delete(dataset_key(sha256))


def _expire_uploads(context: Context) -> None:
    with context.transaction() as session:
        upload_ids = session.scalars(delete(Upload).where(Upload.expires_at <= clock()).returning(Upload.id)).all()
    for upload_id in upload_ids:
        delete_parts(context, upload_id)


def _expire_jobs(context: Context) -> None:
    long_ago = clock(-context.settings.retention_seconds)
    abandoned = update(Job).where(Job.state == "queued", Job.lane != "system", Job.due_at < long_ago)
    error = {"code": JobError.code, "detail": "No worker took the job in time. Is `sctop worker` running?"}
    with context.transaction() as session:
        session.execute(abandoned.values(state="failed", finished_at=clock(), error=error))
        job_ids = session.scalars(select(Job.id).where(Job.finished_at < long_ago)).all()
    for job_id in job_ids:
        for result in context.objects.list(f"results/{job_id}"):
            context.objects.delete(result.key)
        with context.transaction() as session:
            session.execute(delete(Job).where(Job.id == job_id))
