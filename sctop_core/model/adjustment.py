"""Takes depth out of scores, which shrink in a shallow cell: each becomes what it would be at the usual depth."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from sctop_core.compute.rows import Array
from sctop_core.model.rules import LabellerRules

_STIFFNESS = np.diag([0.03, 0.3])  # against the few cells of a small type
_BEYOND = np.array([-0.3, 0.1])  # how far past its cells' log depths a type's curve is followed


@dataclass(frozen=True)
class DepthCurves:
    """Each type's mean scores as a parabola in the log of a cell's depth over the type's own."""

    coefficients: Array  # 3 powers x axes x types
    limits: Array  # the lowest and the highest log depth, for each type

    @classmethod
    def fit(cls, scores: Array, truth: Array, log_depth: Array) -> Self:
        """From held-out cells, followed by their thinned copies. A type without any is left as it is.

        The slope comes from each cell's own change. Between cells, depth also follows their size and state.
        """
        n_types = scores.shape[1]
        coefficients, limits = np.zeros((3, n_types, n_types), np.float32), np.zeros((2, n_types), np.float32)
        coefficients[0] = np.eye(n_types)
        for kind in np.unique(truth):
            own = truth == kind
            powers, found = np.vander(log_depth[own], 3, increasing=True)[:, 1:], scores[own].astype(np.float64)
            steps, changes = np.subtract(*np.split(powers, 2)), np.subtract(*np.split(found, 2))
            slopes = np.linalg.solve(steps.T @ steps + _STIFFNESS, steps.T @ changes)
            coefficients[:, :, kind] = np.vstack([(found - powers @ slopes).mean(axis=0), slopes])
            limits[:, kind] = np.quantile(log_depth[own], [0.01, 0.99]) + _BEYOND
        return cls(coefficients, limits)

    def at(self, log_depths: Array) -> Array:
        """Axes x types: the scores to expect of each type at its one of `log_depths`."""
        x = log_depths.clip(*self.limits)
        return self.coefficients[0] + x * (self.coefficients[1] + x * self.coefficients[2])


@dataclass(frozen=True)
class Adjuster:
    """The curves on one list of genes. Corrections are solved on a ladder of depths, when a cell first needs them."""

    curves: DepthCurves
    z_sums: Array  # the summed z above zero that each type's mean cell has on these genes
    rules: LabellerRules
    _solved: dict[int, Array] = field(default_factory=dict)

    def __call__(self, scores: Array, z_sum: Array) -> Array:
        ends = np.log(self.z_sums) + self.curves.limits
        height = np.log(np.maximum(z_sum, 1e-30)).clip(ends.min(), ends.max()) / self.rules.rung
        rungs, adjusted = np.floor(height).astype(np.int64), np.empty_like(scores)
        for rung in np.unique(rungs).tolist():
            cells = np.flatnonzero(rungs == rung)
            own, above = scores[cells], (height[cells, None] - rung).astype(np.float32)
            adjusted[cells] = own + (1 - above) * (own @ self._change(rung)) + above * (own @ self._change(rung + 1))
        return adjusted

    def _change(self, rung: int) -> Array:
        """Finds the blend of types that gives a cell's scores here, and adds what depth has taken from that blend."""
        if rung not in self._solved:
            here = self.curves.at(rung * self.rules.rung - np.log(self.z_sums))
            blend = np.linalg.solve(here.T @ here + self.rules.adjustment_ridge * np.eye(len(here)), here.T)
            self._solved[rung] = ((self.curves.coefficients[0] - here) @ blend).T.astype(np.float32)
        return self._solved[rung]
