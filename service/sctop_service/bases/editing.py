"""Changes what is said of a basis, and its release policy. Neither makes a version."""

import json

from sctop_core.errors import ConflictError
from sctop_service.accounts import Actor, Role, require
from sctop_service.bases import journal
from sctop_service.bases.catalogue import describe_basis
from sctop_service.bases.metadata import change_metadata, changes_between
from sctop_service.bases.models import Event
from sctop_service.bases.references import find_basis
from sctop_service.bases.schemas import BasisInfo, Json, MetadataChange, Policy, PolicyChange
from sctop_service.context import Context


def edit_metadata(context: Context, actor: Actor, name: str, change: MetadataChange) -> BasisInfo:
    require(actor, Role.CURATOR)
    wanted, expected = (part.model_dump(exclude={"expect"}, exclude_none=True) for part in (change, change.expect))
    with context.transaction() as session:
        basis = find_basis(session, actor, name, lock=True)
        _require_unchanged(name, {field: getattr(basis, field) for field in expected}, expected, wanted)
        change_metadata(session, actor, basis, wanted)
        return describe_basis(session, actor, basis)


def set_policy(context: Context, actor: Actor, name: str, change: PolicyChange) -> BasisInfo:
    """Changes only the fields that were given."""
    require(actor, Role.CURATOR)
    wanted, expected = (part.model_dump(exclude={"expect"}, exclude_unset=True) for part in (change, change.expect))
    with context.transaction() as session:
        basis = find_basis(session, actor, name, lock=True)
        before = Policy(**basis.policy).model_dump()
        _require_unchanged(name, before, expected, wanted)
        if changes := changes_between(before, wanted):
            basis.policy = before | wanted
            values = ", ".join(f"{field}={json.dumps(wanted[field])}" for field in changes)
            message = f"changed the policy of {name}: {values}"
            journal.record(session, actor, Event(name=name, action="policy", message=message, details=changes))
        return describe_basis(session, actor, basis)


def _require_unchanged(name: str, found: Json, expected: Json, wanted: Json) -> None:
    """A field that already has the wanted value passes, so the request is safe to repeat."""
    for field, value in expected.items():
        if _as_text(found[field]) not in {_as_text(value), _as_text(wanted.get(field, value))}:
            raise ConflictError(
                f"The {field} of {name} was changed meanwhile, so nothing was saved. It is now "
                f"{json.dumps(found[field], ensure_ascii=False)}. Load it again, and repeat your change."
            )


def _as_text(value: object) -> tuple[str, ...]:
    """A browser sends back other line endings than it was given."""
    return tuple(str(value).splitlines())
