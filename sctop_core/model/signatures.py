"""What sets each type apart on the genes at hand. A cell is measured against the signature of the type it is called."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sctop_core.compute.rows import Array
from sctop_core.model.axes import Axes
from sctop_core.model.weighting import Weighting, above_zero_of


@dataclass(frozen=True)
class Signatures:
    table: Array  # types x the genes that a cell is ranked over. A type's row times its mean z above zero is 1.
    z_sums: Array  # the summed z above zero that each type's mean cell has on these genes
    noise: float  # the variance that independent genes would give a coefficient: it grows as genes are lost

    @classmethod
    def of(cls, axes: Axes, weighting: Weighting, rows: Array, positions: Array, n_genes: int) -> tuple[Self, Array]:
        """On these rows of xi, which lie at `positions` among `n_genes`. Also gives the weighting's coefficients."""
        weighting, above_zero = weighting.take(rows), above_zero_of(axes.xi)[rows]
        coefficients = weighting.coefficients(axes.xi[rows], axes.rules.ridge).astype(np.float32)
        markers = np.maximum(above_zero - above_zero.mean(axis=1, keepdims=True), 0) ** 2 * weighting.weights[:, None]
        markers *= axes.rules.marker_share / np.einsum("gt,gt->t", markers, above_zero).clip(1e-30)
        table = np.zeros((len(axes.types), n_genes), np.float32)
        table[:, positions] = (1 - axes.rules.marker_share) * coefficients[:-1] + markers.T
        noise = float(np.mean(coefficients[:-1] ** 2 @ weighting.variance))
        return cls(table, above_zero.sum(axis=0, dtype=np.float64).clip(1e-30), noise), coefficients
