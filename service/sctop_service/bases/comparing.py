"""What changed between two versions, and on real cells, which ones change label."""

from pydantic import BaseModel

from sctop_service.accounts import Actor, Role, require
from sctop_service.bases.bundles import load_basis
from sctop_service.bases.inputs import StoredFile
from sctop_service.bases.references import Pinned, resolve
from sctop_service.bases.schemas import DiffRequest, Json
from sctop_service.context import Context
from sctop_service.datasets import use_dataset
from sctop_service.jobs import JobInfo, enqueue
from sctop_service.jobs.queue import SHORT_JOB_BYTES


class DiffOrder(BaseModel):
    old: Pinned
    new: Pinned
    file: StoredFile
    options: Json


def compare(context: Context, actor: Actor, old: str, new: str) -> Json:
    before, after = (load_basis(context, resolve(context, actor, reference)) for reference in (old, new))
    return {**before.diff(after)}


def request_diff(context: Context, actor: Actor, request: DiffRequest) -> JobInfo:
    require(actor, Role.READER)
    old, new = resolve(context, actor, request.old), resolve(context, actor, request.new)
    options = request.on.model_dump(exclude={"dataset"}, exclude_none=True)
    with context.transaction() as session:
        dataset = use_dataset(session, actor, request.on.dataset)
        payload = DiffOrder(old=old, new=new, file=StoredFile.model_validate(dataset), options=options).model_dump()
        title = f"Compare {old.reference} with {new.reference}"
        return enqueue(session, "diff", payload, actor, title=title, long=dataset.size > SHORT_JOB_BYTES)
