"""The basis's columns, fitted from sums: the same code gives each fold's basis and the final one."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sctop_core.errors import RecipeError
from sctop_core.methods import METHODS, Method
from sctop_core.pool import Sums
from sctop_core.rows import Array
from sctop_core.weighting import Weighting

if TYPE_CHECKING:
    from sctop_core.recipe import Recipe


@dataclass(frozen=True)
class Axes:
    types: list[str]
    xi: Array  # genes in use x types, float32
    used: Array  # those genes' positions among the reference's genes
    method: Method
    standardize: bool
    weighting: Weighting | None = None  # for a calibrated method
    layer: Array | None = None  # for `weighted`: from the weighting's coefficients to scores


def fewest_genes(n_types: int) -> int:
    """With fewer genes, chance matches give confident nonsense."""
    return max(50, 2 * n_types)


def fit(sums: Sums, types: list[str], recipe: Recipe, shallowing: Array) -> Axes:
    """Types without cells, as in a fold whose held-out donor had them all, are left out."""
    present = np.flatnonzero(sums.cells)
    method = METHODS[recipe.method]
    xi = sums.pooled(method, present).T
    if method.unit_length:
        xi = unit_columns(xi)
    used = np.arange(len(xi))
    if recipe.selects_genes:
        count = recipe.anova or math.ceil(len(xi) * (recipe.anova_percentile or 100) / 100)
        # Rounded, so that genes with equal F stay tied whatever the order of summing.
        used = np.sort(np.argsort(-anova_f(sums).astype(np.float32), kind="stable")[:count])
        xi = xi[used]
    require_enough_genes(len(used), len(types))
    if recipe.standardize:
        xi = unit_columns(xi)
    weighting = Weighting.fit(sums, shallowing).take(used) if method.calibrated else None
    names = [types[index] for index in present]
    return Axes(names, xi.astype(np.float32), used, method, recipe.standardize, weighting)


def require_enough_genes(n_genes: int, n_types: int) -> None:
    if n_genes < fewest_genes(n_types):
        raise RecipeError(
            f"The basis would have {n_genes} genes, and {n_types} types need at least {fewest_genes(n_types)}. "
            "Use data, a panel or a selection with more genes."
        )


def anova_f(sums: Sums) -> Array:
    """One-way ANOVA of each gene's z across the types."""
    between = sums.explained_squares() - sums.z.sum(axis=0) ** 2 / sums.cells.sum()
    between = np.maximum(between, 0) / max(np.count_nonzero(sums.cells) - 1, 1)
    return between / np.maximum(sums.within_variance(), 1e-12)


def unit_columns(matrix: Array) -> Array:
    lengths = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(lengths > 0, lengths, 1)
