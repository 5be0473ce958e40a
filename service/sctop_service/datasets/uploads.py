"""Uploads in parts, which go on from where they broke off."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from sctop_core.errors import ConflictError, InputError, NotFoundError
from sctop_service.accounts import Actor, Role, require
from sctop_service.context import Context
from sctop_service.database import clock
from sctop_service.datasets import files
from sctop_service.datasets.imports import reporting
from sctop_service.datasets.models import LIVE, Dataset, Upload
from sctop_service.datasets.quota import require_room
from sctop_service.datasets.schemas import DatasetInfo, NewUpload, UploadInfo
from sctop_service.jobs import JobInfo, Run, enqueue
from sctop_service.jobs.models import Job
from sctop_service.jobs.queue import SHORT_JOB_BYTES
from sctop_service.objects.store import delete_folder

_LIVE = Upload.expires_at > clock()


def begin_upload(context: Context, actor: Actor, request: NewUpload) -> UploadInfo:
    require(actor, Role.READER)
    files.check_not_empty(request.size)
    files.check_limit(context, request.size)
    theirs = {"owner_id": actor.id, "sha256": request.sha256, "size": request.size}
    with context.transaction() as session:
        files.lock_content(session, request.sha256)
        if session.scalar(select(Dataset.id).filter_by(**theirs).where(LIVE)):
            content = files.Content(request.sha256, request.size)
            return _complete(files.record_dataset(context, session, actor, request.name, content))
        require_room(session, actor, request.size, request.sha256)
        upload = session.scalar(select(Upload).filter_by(**theirs).where(_LIVE).with_for_update())
        if upload is None:
            upload = Upload(**theirs, part_size=int(context.settings.upload_part_size), received=0)
            session.add(upload)
        upload.name = request.name
        return _advance(context, session, actor, upload)


def store_part(context: Context, actor: Actor, upload_id: str, offset: int, blocks: Iterable[bytes]) -> UploadInfo:
    """A part that was already received changes nothing, so a client may repeat one whose answer was lost."""
    with context.reading() as session:
        upload = _find(session, actor, upload_id)
    if offset > upload.received or offset == upload.size:
        raise ConflictError(f"The upload has {upload.received} of {upload.size} bytes, so no part starts at {offset}.")
    if upload.size <= upload.part_size:
        content = files.store_content(context, actor, blocks, upload.sha256)
        with context.transaction() as session:
            return _complete(_finish(context, session, actor, upload, content))
    if offset == upload.received:
        with context.transaction() as session:
            require_room(session, actor, upload.size, upload.sha256)
        _put_part(context, upload, blocks)
    with context.transaction() as session:
        upload = _find(session, actor, upload_id, lock=True)
        if offset == upload.received:
            upload.received = min(offset + upload.part_size, upload.size)
        return _advance(context, session, actor, upload)


def join_parts(context: Context, run: Run) -> dict[str, Any]:
    with context.reading() as session:
        upload = _find(session, run.actor, run.payload["upload"])
    parts = (context.objects.read(_part_key(upload, offset)) for offset in range(0, upload.size, upload.part_size))
    try:
        blocks = reporting(chain.from_iterable(parts), upload.size, run, "checking")
        content = files.store_content(context, run.actor, blocks, upload.sha256)
    except InputError, NotFoundError:  # these parts will never do, so the next try must start afresh
        remove_uploads(context, Upload.id == upload.id)
        raise
    result = run.commit(lambda session: _finish(context, session, run.actor, upload, content).model_dump(mode="json"))
    delete_folder(context.objects, f"uploads/{upload.id}")
    return result


def discard_uploads(context: Context, actor: Actor) -> None:
    require(actor, Role.READER)
    remove_uploads(context, Upload.owner_id == actor.id)


def remove_uploads(context: Context, which: ColumnElement[bool]) -> None:
    with context.transaction() as session:
        upload_ids = session.scalars(delete(Upload).where(which).returning(Upload.id)).all()
    for upload_id in upload_ids:
        delete_folder(context.objects, f"uploads/{upload_id}")


def _part_key(upload: Upload, offset: int) -> str:
    return f"uploads/{upload.id}/{offset}"


def _find(session: Session, actor: Actor, upload_id: str, *, lock: bool = False) -> Upload:
    require(actor, Role.READER)
    query = select(Upload).filter_by(id=upload_id, owner_id=actor.id).where(_LIVE)
    upload = session.scalar(query.with_for_update() if lock else query)
    if upload is None:
        raise NotFoundError("That upload has ended or expired. Begin it again: what has arrived is not sent twice.")
    return upload


def _put_part(context: Context, upload: Upload, blocks: Iterable[bytes]) -> None:
    length = min(upload.part_size, upload.size - upload.received)
    with context.scratch() as scratch:
        with (scratch / "part").open("wb") as file:
            for block in blocks:
                file.write(block)
                if file.tell() > length:
                    break
            if file.tell() != length:
                raise InputError(f"The part at {upload.received} must have exactly {length} bytes.")
        context.objects.put(_part_key(upload, upload.received), scratch / "part")


def _advance(context: Context, session: Session, actor: Actor, upload: Upload) -> UploadInfo:
    upload.expires_at = clock(context.settings.retention_seconds)
    session.flush()
    info = UploadInfo(id=upload.id, received=upload.received, part_size=upload.part_size)
    if upload.received == upload.size:
        job = upload.job_id and session.get(Job, upload.job_id)
        if job and not job.finished_at:
            info.job = JobInfo.model_validate(job)
        else:
            title, long = f"Check the upload of {upload.name}", upload.size > SHORT_JOB_BYTES
            info.job = enqueue(session, "join-upload", {"upload": upload.id}, actor, title=title, long=long)
            upload.job_id = info.job.id
    return info


def _finish(context: Context, session: Session, actor: Actor, upload: Upload, content: files.Content) -> DatasetInfo:
    dataset = files.record_new_dataset(context, session, actor, upload.name, content)
    session.execute(delete(Upload).where(Upload.id == upload.id))
    return dataset


def _complete(dataset: DatasetInfo) -> UploadInfo:
    return UploadInfo(id=None, received=dataset.size, part_size=dataset.size, dataset=dataset)
