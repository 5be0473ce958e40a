"""Searches and describes bases and versions. Each function costs a fixed number of queries."""

from typing import Any

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session, aliased, contains_eager

from sctop_service.accounts import Actor, Role
from sctop_service.bases.models import BasisRecord, Version
from sctop_service.bases.references import find_basis, find_version, visible_to
from sctop_service.bases.schemas import BasisInfo, Facets, Search, VersionDetail, VersionInfo
from sctop_service.bases.terms import has_gene, has_type
from sctop_service.context import Context
from sctop_service.paging import Page, Paging, paginate


def search(context: Context, actor: Actor, search: Search, paging: Paging) -> Page[BasisInfo]:
    """Cell types and genes are those of each basis's current version."""
    query = _current_versions(actor).where(*_conditions(search)).order_by(BasisRecord.name)
    query = query.options(contains_eager(Version.basis).selectinload(BasisRecord.alias_rows))
    with context.reading() as session:
        return paginate(session, query, paging, lambda version: _basis_info(version.basis, version))


def facets(context: Context, actor: Actor) -> Facets:
    query = _current_versions(actor).with_only_columns(BasisRecord.species, BasisRecord.tissue).distinct()
    with context.reading() as session:
        rows = session.execute(query).all()
    species, tissues = {row.species for row in rows}, {row.tissue for row in rows}
    return Facets(species=sorted(species - {""}), tissues=sorted(tissues - {""}))


def get_basis(context: Context, actor: Actor, name: str) -> BasisInfo:
    with context.reading() as session:
        return describe_basis(session, actor, find_basis(session, actor, name))


def list_versions(
    context: Context, actor: Actor, name: str, paging: Paging, withdrawn: bool = False
) -> Page[VersionInfo]:
    query = select(Version).where(Version.name == name, visible_to(actor)).order_by(Version.number.desc())
    if not withdrawn:
        query = query.where(Version.state != "withdrawn")
    with context.reading() as session:
        find_basis(session, actor, name)
        return paginate(session, query, paging, VersionInfo.model_validate)


def get_version(context: Context, actor: Actor, reference: str) -> VersionDetail:
    with context.reading() as session:
        version = find_version(session, actor, reference)
        basis = describe_basis(session, actor, version.basis)
        derived = select(Version).filter_by(parent_name=version.name, parent_number=version.number)
        children = session.scalars(derived.where(visible_to(actor)).order_by(Version.id))
        return VersionDetail.model_validate(
            version.summary
            | dict(VersionInfo.model_validate(version))
            | {
                "basis": basis.model_copy(update=version.own_metadata),
                "aliases": [alias for alias, number in basis.aliases.items() if number == version.number],
                "children": [child.reference for child in children],
                "validations": version.validations,
            }
        )


def describe_basis(session: Session, actor: Actor, basis: BasisRecord) -> BasisInfo:
    return _basis_info(basis, session.scalar(_current_versions(actor).where(BasisRecord.name == basis.name)))


def _basis_info(basis: BasisRecord, current: Version | None) -> BasisInfo:
    info = BasisInfo.model_validate(basis)
    info.version = VersionInfo.model_validate(current) if current else None
    return info


def _current_versions(actor: Actor) -> Select[Any]:
    """Each basis's newest published version, or for a curator, failing that, its newest draft."""
    other = aliased(Version)

    def newest(state: str) -> ColumnElement[int]:
        in_state = select(func.max(other.number)).where(other.name == BasisRecord.name, other.state == state)
        return in_state.correlate(BasisRecord).scalar_subquery()

    number = func.coalesce(newest("published"), newest("draft")) if actor.can(Role.CURATOR) else newest("published")
    is_current = (Version.name == BasisRecord.name) & (Version.number == number)
    return select(Version).select_from(BasisRecord).join(Version, is_current)


def _conditions(search: Search) -> list[ColumnElement[bool]]:
    text: ColumnElement[str] = BasisRecord.name + " " + BasisRecord.species + " " + BasisRecord.tissue
    text += " " + BasisRecord.description + " " + BasisRecord.citation + " " + BasisRecord.license
    conditions: list[ColumnElement[bool]]
    conditions = [text.icontains(word, autoescape=True) | has_type(word) for word in search.q.split()]
    if search.species:
        conditions.append(func.lower(BasisRecord.species) == func.lower(search.species))
    if search.tissue:
        conditions.append(BasisRecord.tissue.icontains(search.tissue, autoescape=True))
    if search.cell_type:
        conditions.append(has_type(search.cell_type))
    if search.gene:
        conditions.append(has_gene(search.gene))
    return conditions
