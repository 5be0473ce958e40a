"""Runs a build job. The bundle is stored first, and one transaction then numbers it and ends the job."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from sctop_core.errors import ConflictError
from sctop_core.recipe import Recipe
from sctop_service.accounts import Actor
from sctop_service.bases import journal
from sctop_service.bases.building import BuildOrder
from sctop_service.bases.bundles import store_bundle
from sctop_service.bases.editing import apply_metadata
from sctop_service.bases.inputs import StoredInput, open_inputs
from sctop_service.bases.models import BasisRecord, Version, VersionInput
from sctop_service.bases.release import publish_locked
from sctop_service.bases.schemas import BuildResult, Json, Metadata, VersionInfo
from sctop_service.bases.terms import index_genes, type_terms
from sctop_service.context import Context
from sctop_service.database import lock
from sctop_service.datasets import keep_datasets
from sctop_service.jobs import Run

if TYPE_CHECKING:
    from sctop_core.basis import Basis
    from sctop_core.genes import GeneList

_PAST_TENSE = {"build": "built", "import": "imported", "derive": "derived"}


@dataclass(frozen=True)
class _Built:
    digest: str
    summary: Json
    genes: GeneList


def build(context: Context, run: Run) -> Json:
    order = BuildOrder.model_validate(run.payload)
    with context.reading() as session:
        made_before = session.scalar(_same_request(order)) is not None
    built = None
    if not made_before:
        parent = order.parent.reference if order.parent else None
        provenance = {"created_by": run.actor.name, "parent": parent, "reason": order.request.reason}
        basis = apply_recipe(context, run, order.recipe, order.inputs, provenance)
        built = _Built(store_bundle(context, basis), basis.summary(), basis.gene_list.take(basis.axes.used))
    return run.commit(partial(_register, actor=run.actor, order=order, built=built))


def apply_recipe(
    context: Context, run: Run, recipe: Recipe, inputs: list[StoredInput], provenance: Json | None = None
) -> Basis:
    from sctop_core.building import build_recipe

    with open_inputs(context, inputs) as opened, context.executor() as executor:
        return build_recipe(recipe, opened, provenance=provenance, progress=run.progress, executor=executor)


def _same_request(order: BuildOrder) -> Select[Any]:
    return select(Version).filter_by(name=order.name, request_key=order.key)


def _register(session: Session, actor: Actor, order: BuildOrder, built: _Built | None) -> Json:
    lock(session, f"basis:{order.name}")  # a first version has no row to lock yet
    basis = session.get(BasisRecord, order.name, with_for_update=True)
    version = session.scalar(_same_request(order))
    created = version is None
    if version is None:
        assert built  # versions are never deleted
        version = _add_version(session, actor, basis or _add_basis(session, order, built), order, built)
    apply_metadata(session, actor, version.basis, order.request.metadata)
    refusal = None
    if order.request.publish:
        try:
            publish_locked(session, actor, version, order.request.override)
        except ConflictError as error:
            refusal = str(error)
    result = BuildResult(version=VersionInfo.model_validate(version), created=created, refusal=refusal)
    return result.model_dump(mode="json")


def _add_basis(session: Session, order: BuildOrder, built: _Built) -> BasisRecord:
    fields = {"species": built.summary["species"] or ""}
    if order.parent:  # the licence and the credit must follow the data to another name
        source = session.get_one(BasisRecord, order.parent.name)
        fields = {field: getattr(source, field) for field in Metadata.model_fields}
    basis = BasisRecord(name=order.name, **fields | order.request.metadata.model_dump(exclude_none=True))
    session.add(basis)
    return basis


def _add_version(session: Session, actor: Actor, basis: BasisRecord, order: BuildOrder, built: _Built) -> Version:
    summary, genes = built.summary, built.genes
    keep_datasets(session, {file.id for stored in order.inputs for file in stored.files})
    index_genes(session, genes.key, [*genes.names, *genes.ids, *genes.symbols])
    last = session.scalar(select(func.max(Version.number)).filter_by(name=basis.name)) or 0
    version = Version(
        basis=basis,
        number=last + 1,
        digest=built.digest,
        request_key=order.key,
        parent_name=order.parent.name if order.parent else None,
        parent_number=order.parent.number if order.parent else None,
        reason=order.request.reason,
        created_by=actor.name,
        n_types=len(summary["types"]),
        gene_set=genes.key,
        type_terms=type_terms(summary["types"]),
        summary=summary,
        n_cells=summary["n_cells"] or None,  # an imported basis may not say
        n_genes=summary["n_genes"],
        method=summary["method"],
        **{field: (summary["metrics"] or {}).get(field) for field in ("top1", "f1_macro", "split")},
    )
    version.inputs = [
        VersionInput(
            position=position, dataset_id=stored.data.id, annotations_id=stored.annotations and stored.annotations.id
        )
        for position, stored in enumerate(order.inputs)
    ]
    session.add(version)
    session.flush()
    message = f"{_PAST_TENSE[order.action]} {version.reference}" + (f" from {version.parent}" if version.parent else "")
    journal.record_on(session, actor, version, order.action, message, reason=version.reason)
    return version
