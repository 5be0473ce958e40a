"""What is said of a basis, and how much of that is each version's own.

A draft keeps its metadata to itself until it is published. From then on it keeps only its licence and its citation.
"""

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from sctop_service.accounts import Actor
from sctop_service.bases import journal
from sctop_service.bases.models import BasisRecord, Event, Version, VersionMetadata
from sctop_service.bases.schemas import Json, Metadata

TERMS = ("license", "citation")


def metadata_of(version: Version) -> dict[str, str]:
    return {field: getattr(version.basis, field) for field in Metadata.model_fields} | version.own_metadata


def set_own_metadata(version: Version, fields: dict[str, str]) -> None:
    if version.metadata_row is None:
        version.metadata_row = VersionMetadata()
    version.metadata_row.fields = fields


def inherited_metadata(session: Session, parent: Version, name: str) -> dict[str, str]:
    """The licence and the credit follow the data, also to another name, unless a curator has corrected them since."""
    fields = metadata_of(parent)
    if parent.published_at:
        published = select(Event.id).filter_by(name=parent.name, version=parent.number, action="publish")
        edits = select(Event.details).filter_by(name=parent.name, version=None, action="edit")
        for changes in session.scalars(edits.where(Event.id > published.limit(1).scalar_subquery())):
            fields |= {field: getattr(parent.basis, field) for field in changes}
    if name == parent.name:
        return {field: fields[field] for field in parent.own_metadata if fields[field]}
    is_new = session.get(BasisRecord, name) is None
    return {field: value for field, value in fields.items() if value and (is_new or field in TERMS)}


def publish_metadata(session: Session, actor: Actor, version: Version) -> None:
    _change_basis(session, actor, version.basis, version.own_metadata, version.number)
    set_own_metadata(version, {field: getattr(version.basis, field) for field in TERMS})


def change_metadata(session: Session, actor: Actor, basis: BasisRecord, wanted: dict[str, str]) -> None:
    """A curator's word on the basis as a whole. It is later than what any draft says."""
    changes = _change_basis(session, actor, basis, wanted, None)
    versions = select(Version).filter_by(name=basis.name).options(selectinload(Version.metadata_row))
    for version in session.scalars(versions).all() if changes else []:
        fields = dict(version.own_metadata)
        for field in changes.keys() & fields.keys():
            if version.published_at:
                fields[field] = fields[field] or wanted[field]
            elif field not in TERMS or fields[field] == changes[field]["old"]:  # other terms are those of other data
                del fields[field]
        set_own_metadata(version, fields)


def changes_between(before: Json, wanted: Json) -> Json:
    return {field: {"old": before[field], "new": value} for field, value in wanted.items() if value != before[field]}


def _change_basis(session: Session, actor: Actor, basis: BasisRecord, wanted: Json, version: int | None) -> Json:
    if changes := changes_between({field: getattr(basis, field) for field in wanted}, wanted):
        for field in changes:
            setattr(basis, field, wanted[field])
        message = f"set the {', '.join(changes)} of {basis.name}"
        event = Event(name=basis.name, version=version, action="edit", message=message, details=changes)
        journal.record(session, actor, event)
    return changes
