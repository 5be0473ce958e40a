"""The columns of `mean`, fitted with genes weighted by how well they separate the types, and corrected for depth."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from sctop_core.compute.rows import Array
from sctop_core.model.axes import Axes
from sctop_core.model.method import HeldOut, Parts
from sctop_core.model.methods.mean import Mean, Weighed, crossed_mixings
from sctop_core.model.projection import SharedGenes


@dataclass(frozen=True)
class Weighted(Mean):
    name: ClassVar[str] = "weighted"

    mixing: Array | None = None  # from the weighted fit's coefficients to scores; None until it is tuned

    def parts(self) -> Parts:
        assert self.mixing is not None
        parts = super().parts()
        return replace(parts, arrays={**parts.arrays, "layer": self.mixing})

    @classmethod
    def restore(cls, axes: Axes, parts: Parts) -> Self:
        return replace(super().restore(axes, parts), mixing=parts.arrays["layer"])

    def _solve(self, rows: Array | slice, constant: bool) -> Array:
        """The weighted fit always has a constant."""
        if self.mixing is None:
            return self.axes.least_squares(rows, constant=True)
        xi, _ = self.axes.independent_columns(rows, centred=True)
        weighting, rules = self.weighting.take(rows), self.axes.rules
        # The matrix was fitted on all genes. The fewer a query has, the less of its correction holds.
        lost = 1 - weighting.weights.sum() / self.weighting.weights.sum()
        mixing = self.mixing + lost * rules.mixing_loss * (np.eye(*self.mixing.shape) - self.mixing)
        return (mixing.T @ weighting.coefficients(xi, rules.ridge)).astype(np.float32)

    def _mix(self, held_out: HeldOut[Self], weighed: Weighed) -> tuple[Self, Array | None]:
        is_odd, crossed = crossed_mixings(held_out, weighed, rough=False)
        for index in held_out.folds:
            fold = held_out.folds[index]
            own = crossed[index % 2][np.ix_(np.append(fold.types, -1), fold.types)]
            held_out.folds.put(index, replace(fold, method=replace(fold.method, mixing=own)))
        return replace(self, mixing=weighed.mixing(held_out.sample, np.ones_like(is_odd), rough=False)), None

    def _shallow_below(self, genes: SharedGenes) -> float:
        return 0
