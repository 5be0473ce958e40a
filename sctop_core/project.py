"""The projection onto a basis's columns: solved in float64, applied in float32."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sctop_core.axes import Axes, unit_columns
from sctop_core.calibration import Judge
from sctop_core.calls import Calls
from sctop_core.errors import RecipeError
from sctop_core.kernels.multiply import GeneTable
from sctop_core.kernels.pick import times_picked_row
from sctop_core.kernels.rank import Ranked
from sctop_core.rows import Array
from sctop_core.suggest import listed

# An eigenvalue of the columns' cosine matrix. Dependent columns give 1e-14 after rounding to float32, and the most
# alike columns of real bases about 1e-4.
_DEPENDENT = 1e-9


class DependentTypesError(RecipeError):
    def __init__(self, types: list[str]) -> None:
        super().__init__(types)
        self.types = types

    def __str__(self) -> str:
        if len(self.types) == 1:
            return f"The cells of {self.types[0]!r} have one value for all genes in use. Drop that type."
        return (
            f"The types {listed(self.types)} are duplicates or linear combinations of each other, so no score can "
            "tell them apart. Merge them, or drop one."
        )


def solve(axes: Axes, rows: Array | slice = slice(None), constant: bool = False) -> Array:
    """eta, as types x genes, on these rows of xi. `constant` projects on [xi, 1] and discards the last coefficient."""
    xi = axes.xi[rows].astype(np.float64)
    if axes.standardize:
        xi = unit_columns(xi)
    lengths = np.sqrt(np.einsum("gt,gt->t", xi, xi))
    lengths[lengths == 0] = 1
    if constant or axes.method.weighs_genes:
        xi -= xi.mean(axis=0)
    scale = np.outer(lengths, lengths)
    values, vectors = np.linalg.eigh(xi.T @ xi / scale)
    if values[0] < _DEPENDENT:
        involved = np.linalg.norm(vectors[:, values < _DEPENDENT], axis=1) > 1e-3
        raise DependentTypesError([axes.types[index] for index in np.flatnonzero(involved)])
    if axes.weighting and axes.layer is not None:
        weighting = axes.weighting.take(rows)
        # The layer was fitted on all genes. On a panel, about half of its correction still holds.
        lost = 1 - weighting.weights.sum() / axes.weighting.weights.sum()
        layer = axes.layer + lost / 2 * (np.eye(*axes.layer.shape) - axes.layer)
        return (layer.T @ weighting.coefficients(xi)).astype(np.float32)
    return ((vectors / values) @ vectors.T / scale @ xi.T).astype(np.float32)


@dataclass(frozen=True)
class Projection:
    """eta, laid out for one list of genes."""

    axes: Axes
    eta: Array  # types x genes in use
    positions: Array  # those genes among the ones that a cell is ranked over
    table: GeneTable
    judge: Judge | None = None

    @classmethod
    def of(cls, axes: Axes, eta: Array, positions: Array, n_genes: int) -> Self:
        # The last column, of ones, gives a cell's mass: the sum of its lifts on the genes in use.
        columns = np.vstack([eta, np.ones(len(positions), np.float32)]).T
        return cls(axes, eta, positions, GeneTable.of(columns, positions, n_genes))

    def call(self, ranked: Ranked, cells: Array, tau: float) -> tuple[Array, Calls]:
        scores, mass = self.apply(ranked, cells)
        calls = Calls.of(scores, tau)
        if self.judge:
            strength = times_picked_row(self.judge.signatures.table, ranked, cells, calls.best)
            calls = self.judge(calls, scores, mass, strength)
        return scores, calls

    def apply(self, ranked: Ranked, cells: Array) -> tuple[Array, Array]:
        """Scores, as cells x types in float32, and masses. A cell without mass scores NaN."""
        floor = ranked.floor[cells]
        products = self.table.times_entries(ranked, ranked.lift, cells)
        scores = products[:, :-1] + np.outer(floor, self.table.column_sums[:-1])
        if self.axes.standardize:
            lifts = self.table.times_entries(ranked, ranked.lift_of_square(), cells)[:, -1]
            scores /= _length(len(self.positions) * floor**2 + lifts)
        elif self.axes.method.unit_length:
            scores /= _length(ranked.square[cells])
        scores[products[:, -1] == 0] = np.nan
        return scores.astype(np.float32), products[:, -1]

    def scaled(self, z: Array) -> Array:
        """Dense samples x genes, cut and scaled to what eta multiplies."""
        if self.axes.method.unit_length:
            z = unit_columns(z.T).T
        z = z[:, self.positions]
        return unit_columns(z.T).T if self.axes.standardize else z


def _length(squares: Array) -> Array:
    return np.sqrt(np.where(squares > 0, squares, 1))[:, None]
