"""Weighs genes by how well they separate the types, and projects under those weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sctop_core.pool import Sums
from sctop_core.rows import Array

# A gene gets half its full weight where its type means vary by this share of its noise.
_HALF_WEIGHT = 0.05
# Protocols capture a gene at different rates, so in a query its z varies more, the more it is expressed.
_PROTOCOL_VARIANCE = 0.3
_TINY = 1e-6


@dataclass(frozen=True)
class Weighting:
    """A float32 value for each gene."""

    weights: Array
    variance: Array  # of z within a type
    shallowing: Array  # the direction in which z moves as a cell gets shallower

    @classmethod
    def fit(cls, sums: Sums, shallowing: Array) -> Self:
        present = np.flatnonzero(sums.cells)
        cells = sums.cells[present]
        means, variance = sums.z[present] / cells[:, None], sums.within_variance()
        expression = lifts_of(means.T).mean(axis=1)
        # The median keeps a gene that is seen in a handful of cells from looking precise.
        median = np.median(variance[expression > _TINY]) if expression.max() > _TINY else 0
        noise = variance + median + _PROTOCOL_VARIANCE * expression + _TINY
        between = means.var(axis=0) * len(cells) / max(len(cells) - 1, 1) - variance * np.mean(1 / cells)
        signal = np.maximum(between, _TINY * noise)
        weights = signal / (signal + _HALF_WEIGHT * noise) / noise
        return cls(*np.array([weights, variance, shallowing], np.float32))

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.weights[rows], self.variance[rows], self.shallowing[rows])

    def coefficients(self, xi: Array) -> Array:
        """(types + 1) x genes, which fits z with [xi, shallowing, 1] by weighted least squares. The 1 is discarded."""
        weights = self.weights.astype(np.float64)
        columns = np.column_stack([xi, self.shallowing]).astype(np.float64)
        columns -= weights @ columns / weights.sum()
        weighted = columns.T * weights
        gram = weighted @ columns
        # Types that differ in depth alone leave nothing for the last column to explain. This ridge then lets it go.
        ridge = np.diag(gram) * np.append(np.full(xi.shape[1], _TINY**2), _TINY) + _TINY**3
        return np.linalg.inv(gram + np.diag(ridge)) @ weighted


def lifts_of(xi: Array) -> Array:
    """Each column's height above the z of a gene that its type does not express."""
    return xi - xi.min(axis=0)
