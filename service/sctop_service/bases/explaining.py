"""The genes behind a version's types."""

from sctop_core.results.records import as_records
from sctop_service.accounts import Actor
from sctop_service.bases.bundles import load_basis
from sctop_service.bases.references import resolve
from sctop_service.bases.schemas import Json
from sctop_service.context import Context


def top_genes(context: Context, actor: Actor, reference: str, cell_type: str, top: int) -> list[Json]:
    return as_records(load_basis(context, resolve(context, actor, reference)).top_genes(cell_type, top))


def marker_ranks(context: Context, actor: Actor, reference: str, cell_type: str, genes: list[str]) -> list[Json]:
    return as_records(load_basis(context, resolve(context, actor, reference)).marker_ranks(cell_type, genes))
