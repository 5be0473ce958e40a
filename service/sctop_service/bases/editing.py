"""Changes what is said of a basis, and its release policy. Neither makes a version."""

import json

from sqlalchemy.orm import Session

from sctop_service.accounts import Actor, Role, require
from sctop_service.bases import journal
from sctop_service.bases.catalogue import describe_basis
from sctop_service.bases.models import BasisRecord, Event
from sctop_service.bases.references import find_basis
from sctop_service.bases.schemas import BasisInfo, Json, Metadata, Policy
from sctop_service.context import Context


def edit_metadata(context: Context, actor: Actor, name: str, metadata: Metadata) -> BasisInfo:
    require(actor, Role.CURATOR)
    with context.transaction() as session:
        basis = find_basis(session, actor, name, lock=True)
        apply_metadata(session, actor, basis, metadata)
        return describe_basis(session, actor, basis)


def apply_metadata(session: Session, actor: Actor, basis: BasisRecord, metadata: Metadata) -> None:
    wanted = metadata.model_dump(exclude_none=True)
    if changes := _changes({field: getattr(basis, field) for field in wanted}, wanted):
        for field in changes:
            setattr(basis, field, wanted[field])
        message = f"set the {', '.join(changes)} of {basis.name}"
        journal.record(session, actor, Event(name=basis.name, action="edit", message=message, details=changes))


def set_policy(context: Context, actor: Actor, name: str, policy: Policy) -> BasisInfo:
    """Changes only the fields that `policy` was given."""
    require(actor, Role.CURATOR)
    with context.transaction() as session:
        basis = find_basis(session, actor, name, lock=True)
        before, wanted = Policy(**basis.policy).model_dump(), policy.model_dump(exclude_unset=True)
        if changes := _changes(before, wanted):
            basis.policy = before | wanted
            values = ", ".join(f"{field}={json.dumps(wanted[field])}" for field in changes)
            message = f"changed the policy of {name}: {values}"
            journal.record(session, actor, Event(name=name, action="policy", message=message, details=changes))
        return describe_basis(session, actor, basis)


def _changes(before: Json, wanted: Json) -> Json:
    return {field: {"old": before[field], "new": value} for field, value in wanted.items() if value != before[field]}
