"""Tells how far a cell's protocol is from the atlas's, by the genes that all types express alike.

Another protocol captures genes at other rates, so it weakens every signature. It also shows on genes that mark no type,
which a cell of an unknown type does not: so a weak signature is forgiven only as far as these genes disagree.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sctop_core.compute.rows import Array
from sctop_core.model.rules import LabellerRules

_COMMON_GENES = 600
_EXPRESSED = 0.02  # z above zero
_FLAT = 1e-9


def common_profile(above_zero: Array) -> Array:
    """From genes x types: each common gene's usual z above zero, and 0 for the others."""
    usual = above_zero.mean(axis=1)
    expressed = np.flatnonzero(usual > _EXPRESSED)
    spread = above_zero[expressed].std(axis=1) / usual[expressed]
    alike = expressed[np.argsort(spread.astype(np.float32), kind="stable")[: len(expressed) // 2]]
    # Evenly from the weakest to the strongest, which are few and say most.
    alike = alike[np.argsort(-usual[alike], kind="stable")]
    chosen = np.union1d(alike[: _COMMON_GENES // 6], alike[:: 1 + len(alike) // _COMMON_GENES])
    return np.where(np.isin(np.arange(len(usual)), chosen), usual, 0).astype(np.float32)


@dataclass(frozen=True)
class Likeness:
    """For each cell, on the common genes."""

    correlation: Array  # with their profile
    depth: Array  # the log of its summed z above zero over the profile's

    @classmethod
    def of(cls, profile: Array, sums: Array, products: Array, squares: Array) -> Self:
        """From each cell's sums of z above zero, of that times the profile, and of its square."""
        n_genes, total = max(len(profile), 1), float(profile.sum(dtype=np.float64))
        variances = (squares - sums**2 / n_genes) * (float(profile @ profile) - total**2 / n_genes)
        correlation = (products - sums * total / n_genes) / np.sqrt(np.maximum(variances, _FLAT))
        return cls(correlation, np.log(np.maximum(sums, _FLAT) / max(total, _FLAT)))


@dataclass(frozen=True)
class Agreement:
    """The correlation that the atlas's own cells have, as a line in depth between two ends."""

    depths: list[float]
    correlations: list[float]

    @classmethod
    def fit(cls, found: Likeness) -> Self:
        ends = np.quantile(found.depth, [0.01, 0.99])
        design = np.column_stack([np.ones(len(found.depth)), found.depth.clip(*ends)])
        intercept, slope = np.linalg.lstsq(design, found.correlation, rcond=None)[0]
        return cls(ends.tolist(), (intercept + slope * ends).clip(0.05).tolist())

    def of(self, found: Likeness, rules: LabellerRules) -> Array:
        """Up to 1. A known cell is expected to keep this share of its type's signature."""
        agreement = found.correlation / np.interp(found.depth, self.depths, self.correlations)
        return agreement.clip(rules.least_agreement, 1)
