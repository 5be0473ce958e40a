"""Fits a basis to the genes that a query has."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sctop_core.axes import Axes, fewest_genes
from sctop_core.calibration import Judge
from sctop_core.cells import Cells, places_of
from sctop_core.depth import Depth
from sctop_core.errors import GeneMatchError
from sctop_core.genes import GeneList, gene_report, match_genes
from sctop_core.project import DependentTypesError, Projection, solve
from sctop_core.readers import Dataset
from sctop_core.rows import Array
from sctop_core.signatures import Signatures
from sctop_core.suggest import listed

if TYPE_CHECKING:
    from sctop_core.basis import Basis

_LEAST_SHARE_OF_SHORTER = 0.2
_UNEQUAL_LISTS = 0.7  # under this share of the longer list, the two sides' ranks are offset against each other
_SHALLOW = 0.5  # of the shared genes that a reference cell detects


@dataclass(frozen=True)
class Alignment:
    """All that follows from two gene lists, which a basis therefore caches."""

    projection: Projection
    genes_in_use: Array  # positions in the reference, in the order of the projection's eta
    rank_over: Array | None
    thin_to: tuple[Depth, Array] | None
    shallow_below: float  # detected genes
    report: dict[str, Any]


def align(basis: Basis, genes: GeneList, orthologs: bool) -> Alignment:
    reference, axes = basis.gene_list, basis.axes
    match = match_genes(genes, reference, orthologs=orthologs)
    rows = places_of(axes.used, len(reference))[match.reference]
    in_use = rows >= 0
    _require_overlap(genes, reference, len(match), int(in_use.sum()), len(axes.types))

    n_ranked = len(match) if basis.is_panel else len(genes)
    positions = np.arange(len(match)) if basis.is_panel else match.query
    constant = axes.method.corrects_queries and len(match) < _UNEQUAL_LISTS * max(n_ranked, len(reference))
    if not constant and np.array_equal(rows[in_use], np.arange(len(axes.used))):
        projection = Projection.of(axes, basis.stored_eta, positions[in_use], n_ranked)
    else:
        projection = project_shared(axes, len(reference), match.reference, positions, n_ranked, constant)
    if basis.calibration:
        signatures, _ = Signatures.of(axes, rows[in_use], projection.positions, n_ranked)
        projection = replace(projection, judge=Judge(basis.calibration, signatures))

    in_reference = np.full(n_ranked, -1)
    in_reference[positions] = match.reference
    return Alignment(
        projection=projection,
        genes_in_use=match.reference[in_use],
        rank_over=match.query if basis.is_panel else None,
        thin_to=(basis.depth, in_reference) if basis.depth and axes.method.corrects_queries else None,
        shallow_below=0 if basis.detection is None else _SHALLOW * float(basis.detection[match.reference].sum()),
        report=gene_report(match, genes, reference, axes.used, basis.stored_eta, axes.types) | {"constant": constant},
    )


def project_shared(
    axes: Axes, n_reference: int, shared: Array, positions: Array, n_ranked: int, constant: bool
) -> Projection:
    """Solves again on the reference's genes `shared`, which lie at `positions` among those that are ranked."""
    rows = places_of(axes.used, n_reference)[shared]
    try:
        return Projection.of(axes, solve(axes, rows[rows >= 0], constant), positions[rows >= 0], n_ranked)
    except DependentTypesError as error:
        raise GeneMatchError(
            f"The {(rows >= 0).sum():,} genes that the query shares with the basis cannot separate "
            f"{listed(error.types)}. Score a file with more genes, or derive a version that merges those types."
        ) from None


def align_controls(basis: Basis, query: Query, genes: GeneList, orthologs: bool) -> Alignment:
    """Ranks and projects control cells over the genes that they share with the query."""
    shared = np.sort(match_genes(genes, query.data.gene_list, orthologs=orthologs).query)
    alignment = basis.alignment(genes.take(shared), orthologs)
    return replace(alignment, rank_over=shared if alignment.rank_over is None else shared[alignment.rank_over])


def _require_overlap(genes: GeneList, reference: GeneList, shared: int, in_use: int, n_types: int) -> None:
    least_shared = int(np.ceil(_LEAST_SHARE_OF_SHORTER * min(len(genes), len(reference))))
    if in_use < fewest_genes(n_types) or shared < least_shared:
        found, needed = (shared, least_shared) if shared < least_shared else (in_use, fewest_genes(n_types))
        raise GeneMatchError(
            f"The query shares too few genes with the basis: {found:,}, and at least {needed:,} are needed. Its "
            f"{len(genes):,} genes begin {listed(genes.names[:3])}, and the basis's {listed(reference.names[:3])}. "
            "Check that the file has gene symbols or Ensembl ids of the same species."
        )


@dataclass(frozen=True)
class Query:
    """A dataset that is ready to be scored against one basis."""

    data: Dataset
    alignment: Alignment

    @property
    def cells(self) -> Cells:
        return Cells(self.data, self.alignment.rank_over, self.alignment.thin_to)

    @property
    def projection(self) -> Projection:
        return self.alignment.projection
