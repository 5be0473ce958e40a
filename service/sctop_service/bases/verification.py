"""Checks a version's stored bytes, and that its provenance still gives its arrays."""

from pydantic import BaseModel

from sctop_service.accounts import Actor, Role, require
from sctop_service.bases.bundles import bundle_files, bundle_folder, load_basis
from sctop_service.bases.inputs import StoredInput, inputs_of
from sctop_service.bases.references import Pinned, find_version
from sctop_service.bases.schemas import Json, Verification, VerifyRequest
from sctop_service.bases.versions import apply_recipe
from sctop_service.context import Context
from sctop_service.jobs import JobInfo, Run, enqueue


class _Order(BaseModel):
    version: Pinned
    inputs: list[StoredInput]
    request: VerifyRequest


def request_verify(context: Context, actor: Actor, reference: str, request: VerifyRequest) -> JobInfo:
    require(actor, Role.CURATOR if request.rebuild else Role.READER)
    with context.transaction() as session:
        version = find_version(session, actor, reference)
        payload = _Order(version=Pinned.of(version), inputs=inputs_of(version), request=request).model_dump(mode="json")
        return enqueue(session, "verify", payload, actor, title=f"Verify {version.reference}", long=request.rebuild)


def verify(context: Context, run: Run) -> Json:
    order = _Order.model_validate(run.payload)
    version = order.version
    with bundle_folder(context, version):  # reads every stored byte, which a cached basis would not
        files = len(bundle_files(context, version))
    differences = _rebuild(context, run, order) if order.request.rebuild else None
    return Verification(
        reference=version.reference, digest=version.digest, files=files, differences=differences
    ).model_dump()


def _rebuild(context: Context, run: Run, order: _Order) -> dict[str, float]:
    from sctop_core.diff import same_arrays

    stored, tolerance = load_basis(context, order.version), order.request.tolerance
    differences = same_arrays(stored, apply_recipe(context, run, stored.recipe, order.inputs), tolerance)
    return differences
