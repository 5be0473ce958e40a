"""Checks a version's stored bytes, and that its provenance still gives its arrays."""

from pydantic import BaseModel

from sctop_core.bundle import Bundle
from sctop_core.errors import BundleError
from sctop_service.accounts import Actor, Role, require
from sctop_service.bases.bundles import read_bundle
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
    bundle = read_bundle(context, version)
    result = Verification(reference=version.reference, digest=version.digest, files=1 + len(bundle.contents))
    if order.request.rebuild:
        result.differences = _rebuild(context, run, order, bundle)
    return result.model_dump()


def _rebuild(context: Context, run: Run, order: _Order, bundle: Bundle) -> dict[str, float]:
    from sctop_core.basis import Basis
    from sctop_core.diff import largest_differences

    stored, tolerance = Basis(bundle), order.request.tolerance
    differences = largest_differences(stored, apply_recipe(context, run, stored.recipe, order.inputs))
    if beyond := [f"{array} by {size:.2g}" for array, size in differences.items() if not size <= tolerance]:
        raise BundleError(
            f"The stored bytes of {order.version.reference} are intact, but a rebuild differs by more than "
            f"{tolerance:g}: {', '.join(beyond)}. Compare this server's software with the version's provenance."
        )
    return differences
