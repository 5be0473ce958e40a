"""A basis's columns, one for each type: the axes on which cells get their coordinates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from sctop_core.checks.names import listed
from sctop_core.compute.rows import Array
from sctop_core.errors import RecipeError
from sctop_core.model.rules import Rules
from sctop_core.model.sums import Sums


@dataclass(frozen=True)
class Settings:
    """What a recipe says about the columns, whatever the method."""

    types: list[str]
    rules: Rules
    genes_kept: int | None  # the best by ANOVA's F; None for all
    standardize: bool


@dataclass(frozen=True)
class Axes:
    types: list[str]
    xi: Array  # genes in use x types, float32
    used: Array  # those genes' positions among the atlas's genes
    standardize: bool
    rules: Rules

    @classmethod
    def fit(cls, columns: Callable[[Array], Array], sums: Sums, settings: Settings) -> Self:
        """Types without cells, as in a fold whose held-out donor had them all, are left out."""
        present = np.flatnonzero(sums.cells)
        xi = columns(present)
        used = np.arange(len(xi))
        if settings.genes_kept:
            # Rounded, so that genes with equal F stay tied whatever the order of summing.
            used = np.sort(np.argsort(-sums.anova_f().astype(np.float32), kind="stable")[: settings.genes_kept])
            xi = xi[used]
        require_enough_genes(len(used), len(settings.types), settings.rules)
        if settings.standardize:
            xi = unit_columns(xi)
        names = [settings.types[index] for index in present]
        return cls(names, xi.astype(np.float32), used, settings.standardize, settings.rules)

    def overlap(self) -> Array:
        xi = self.xi.astype(np.float64)
        return xi.T @ xi / len(xi)

    def least_squares(self, rows: Array | slice, constant: bool) -> Array:
        """eta, as types x genes, on these rows of xi. `constant` fits [xi, 1], and discards the last coefficient."""
        xi, inverse = self.independent_columns(rows, constant)
        return (inverse @ xi.T).astype(np.float32)

    def independent_columns(self, rows: Array | slice, centred: bool) -> tuple[Array, Array]:
        """These rows of xi in float64, and the inverse of xi' xi. Refuses types that they cannot tell apart."""
        xi = self.xi[rows].astype(np.float64)
        if self.standardize:
            xi = unit_columns(xi)
        lengths = np.sqrt(np.einsum("gt,gt->t", xi, xi))
        lengths[lengths == 0] = 1
        if centred:
            xi -= xi.mean(axis=0)
        scale = np.outer(lengths, lengths)
        values, vectors = np.linalg.eigh(xi.T @ xi / scale)
        if (is_dependent := values < self.rules.least_eigenvalue).any():
            involved = np.linalg.norm(vectors[:, is_dependent], axis=1) > 1e-3
            raise DependentTypesError([self.types[index] for index in np.flatnonzero(involved)])
        return xi, (vectors / values) @ vectors.T / scale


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


def require_enough_genes(n_genes: int, n_types: int, rules: Rules) -> None:
    if n_genes < (needed := rules.genes_needed(n_types)):
        raise RecipeError(
            f"The basis would have {n_genes} genes, and {n_types} types need at least {needed}. "
            "Use data, a panel or a selection with more genes."
        )


def unit_columns(matrix: Array) -> Array:
    lengths = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(lengths > 0, lengths, 1)


def cosines(overlap: Array) -> Array:
    lengths = np.sqrt(np.diag(overlap))
    return overlap / np.outer(lengths, lengths)
