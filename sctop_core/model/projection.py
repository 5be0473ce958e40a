"""A basis made ready for one list of genes: eta is solved in float64, and applied in float32."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from sctop_core.compute.kernels.multiply import GeneTable
from sctop_core.compute.kernels.rank import Ranked
from sctop_core.compute.rows import Array
from sctop_core.model.adjustment import Adjuster
from sctop_core.model.axes import Axes, unit_columns
from sctop_core.model.calls import Called, Calls, Members


@dataclass(frozen=True)
class SharedGenes:
    """The genes that a query shares with a basis."""

    in_atlas: Array  # their positions among the atlas's genes
    rows: Array  # those that are in use: their rows of xi
    positions: Array  # and their positions among the genes that a cell is ranked over
    n_ranked: int
    are_offset: bool = False  # the two sides are ranked over very different lists
    are_orthologs: bool = False

    @classmethod
    def of(cls, axes: Axes, in_atlas: Array, positions: Array, n_ranked: int, are_offset: bool) -> Self:
        rows = np.searchsorted(axes.used, in_atlas)
        in_use = np.append(axes.used, -1)[rows] == in_atlas
        return cls(in_atlas, rows[in_use], positions[in_use], n_ranked, are_offset)

    @classmethod
    def of_atlas(cls, axes: Axes, n_genes: int) -> Self:
        return cls(np.arange(n_genes), np.arange(len(axes.used)), axes.used, n_genes)


class Caller(Protocol):
    """Improves on the calls that the highest scores give. Pooled samples come with their `members`."""

    def __call__(self, plain: Called, ranked: Ranked, cells: Array, members: Members | None) -> Called: ...

    def log_odds(self, called: Called) -> Array | None:
        """Types x genes in use, for one sample: what each gene's z adds to each type's log probability."""


@dataclass(frozen=True)
class Projection:
    axes: Axes
    eta: Array  # types x genes in use
    positions: Array  # those genes among the ones that a cell is ranked over
    table: GeneTable
    unit_length: bool = False  # z is first scaled to length 1 over all genes
    constant: bool = False  # eta was solved beside a constant column
    thins_deep_samples: bool = False
    shallow_below: float = 0  # detected genes, under which the labels suffer
    caller: Caller | None = None
    adjuster: Adjuster | None = None
    sentinels: Array | None = None  # the positions of genes that cells of every type express

    @classmethod
    def of(cls, axes: Axes, eta: Array, genes: SharedGenes) -> Self:
        # The last column, of ones, sums a cell's z above zero, which measures its depth.
        columns = np.vstack([eta, np.ones(len(genes.positions), np.float32)]).T
        return cls(axes, eta, genes.positions, GeneTable.of(columns, genes.positions, genes.n_ranked))

    def call(self, ranked: Ranked, cells: Array, tau: float, members: Members | None = None) -> Called:
        scores, z_sum = self.apply(ranked, cells)
        plain = Called(scores, z_sum, Calls.of(scores, tau))
        return self.caller(plain, ranked, cells, members) if self.caller else plain

    def apply(self, ranked: Ranked, cells: Array) -> tuple[Array, Array]:
        """Scores, as cells x types in float32, and each cell's summed z above zero. Where that is 0, scores are NaN."""
        z_of_zero = ranked.z_of_zero[cells]
        products = self.table.times_entries(ranked, ranked.z_above_zero, cells)
        scores = products[:, :-1] + np.outer(z_of_zero, self.table.column_sums[:-1])
        if self.axes.standardize:
            above_zero = self.table.times_entries(ranked, ranked.square_above_zero(), cells)[:, -1]
            scores /= _length(len(self.positions) * z_of_zero**2 + above_zero)
        elif self.unit_length:
            scores /= _length(ranked.square[cells])
        scores[products[:, -1] == 0] = np.nan
        return scores.astype(np.float32), products[:, -1]

    def scaled(self, z: Array) -> Array:
        """Dense samples x genes, cut and scaled to what eta multiplies."""
        if self.unit_length:
            z = unit_columns(z.T).T
        z = z[:, self.positions]
        return unit_columns(z.T).T if self.axes.standardize else z


def _length(squares: Array) -> Array:
    return np.sqrt(np.where(squares > 0, squares, 1))[:, None]
