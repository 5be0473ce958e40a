"""What sets each type apart on the genes at hand. A cell is measured against the signature of the type it is called."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sctop_core.axes import Axes
from sctop_core.rows import Array
from sctop_core.weighting import lifts_of

# The rest is the weighted projection, which tells a type from its neighbours. Markers tell it from other tissues.
_MARKER_SHARE = 1 / 3


@dataclass(frozen=True)
class Signatures:
    table: Array  # types x the genes that a cell is ranked over. Times a type's mean lifts, its row gives 1.
    masses: Array  # the sum of lifts that each type's mean cell has on these genes
    noise: float  # the variance that independent genes would give a coefficient: it grows as genes are lost

    @classmethod
    def of(cls, axes: Axes, rows: Array | slice, positions: Array, n_genes: int) -> tuple[Self, Array]:
        """On these rows of xi, which lie at `positions` among `n_genes`. Also gives the weighting's coefficients."""
        assert axes.weighting is not None
        weighting, lifts = axes.weighting.take(rows), lifts_of(axes.xi)[rows]
        coefficients = weighting.coefficients(axes.xi[rows]).astype(np.float32)
        markers = np.maximum(lifts - lifts.mean(axis=1, keepdims=True), 0) ** 2 * weighting.weights[:, None]
        markers *= _MARKER_SHARE / np.einsum("gt,gt->t", markers, lifts).clip(1e-30)
        table = np.zeros((len(axes.types), n_genes), np.float32)
        table[:, positions] = (1 - _MARKER_SHARE) * coefficients[:-1] + markers.T
        noise = float(np.mean(coefficients[:-1] ** 2 @ weighting.variance))
        return cls(table, lifts.sum(axis=0, dtype=np.float64).clip(1e-30), noise), coefficients
