"""Each fold's basis, made from the other folds, and the sample's scores against the basis that did not see it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sctop_core.axes import Axes, fit
from sctop_core.errors import RecipeError
from sctop_core.kernels.pick import times_picked_row
from sctop_core.parallel import Runner
from sctop_core.project import Projection, solve
from sctop_core.recipe import Recipe
from sctop_core.rows import Array
from sctop_core.shelf import Shelf
from sctop_core.signatures import Signatures
from sctop_core.summed import FoldSums, Summed


@dataclass(frozen=True)
class Fold:
    axes: Axes  # from the other folds
    types: Array  # their types' positions among all types
    rows: Array  # of the sample: this fold's cells of those types

    @property
    def inputs(self) -> Array:
        """Its coefficients' positions among a whole basis's, of which the last is for depth."""
        return np.append(self.types, -1)

    def with_layer(self, layer: Array) -> Self:
        return replace(self, axes=replace(self.axes, layer=layer[np.ix_(self.inputs, self.types)]))


@dataclass(frozen=True)
class Weighed:
    """The sample under each fold's gene weights. A type that a fold lacks has a coefficient of 0."""

    signatures: Shelf[Signatures]
    coefficients: Array
    mass: Array  # over that of the true type's mean cell; 0 for a row that could not be scored
    strength: Array  # of the true type's signature


def fit_folds(summed: Summed, sums: FoldSums, recipe: Recipe, runner: Runner) -> tuple[Axes, Shelf[Fold]]:
    """The whole basis and each fold's. A fold's is the total less that fold, so it needs no pass of its own."""
    sample, types, split, total = summed.sample, summed.types, summed.split, sums.total
    changes = sample.shallowing(split.folds)
    is_cell = sample.is_thinned & (sample.fold >= 0)  # one row for each
    axes = fit(total, types, recipe, changes.sum(axis=0) / np.count_nonzero(is_cell))
    solve(axes)  # refuses dependent types as the whole basis has them, before a fold can

    def fit_fold(index: int) -> Fold:
        training, others = total.without(sums.by_fold[index]), np.count_nonzero(is_cell & (sample.fold != index))
        shallowing = (changes.sum(axis=0) - changes[index]) / max(others, 1)
        rows = np.flatnonzero((sample.fold == index) & (training.cells[sample.truth] > 0))
        return Fold(fit(training, types, recipe, shallowing), np.flatnonzero(training.cells), rows)

    testable = np.flatnonzero(((total.cells - summed.cells_by_fold) * summed.cells_by_fold).any(axis=1)).tolist()
    if min(testable, default=split.tested) >= split.tested:
        raise RecipeError(
            f"No held-out cell has a type that the other cells have too ({split.description}), so nothing can be "
            "validated. Choose another --group-by, or none."
        )
    return axes, summed.room.fill(testable, fit_fold, runner)


def weigh_sample(summed: Summed, folds: Shelf[Fold], runner: Runner) -> Weighed:
    sample, n_genes, size = summed.sample, len(summed.genes), len(summed.sample.truth)
    coefficients, (mass, strength) = np.zeros((size, len(summed.types) + 1), np.float32), np.zeros((2, size))

    def weigh(index: int) -> Signatures:  # no two folds write the same rows
        fold = folds[index]
        axes, own = fold.axes, np.searchsorted(fold.types, sample.truth[fold.rows])
        signatures, by_gene = Signatures.of(axes, slice(None), axes.used, n_genes)
        found, masses = Projection.of(axes, by_gene, axes.used, n_genes).apply(sample.ranked, fold.rows)
        coefficients[np.ix_(fold.rows, fold.inputs)], mass[fold.rows] = found, masses / signatures.masses[own]
        strength[fold.rows] = times_picked_row(signatures.table, sample.ranked, fold.rows, own)
        return signatures

    return Weighed(summed.room.fill(folds, weigh, runner), coefficients, mass, strength)


def score_sample(summed: Summed, folds: Shelf[Fold], runner: Runner) -> tuple[Shelf[Projection], Array]:
    """Each fold's projection, and the scores of each row of the sample. A type that a fold lacks scores 0."""
    scores = np.zeros((len(summed.sample.truth), len(summed.types)), np.float32)

    def score(index: int) -> Projection:
        fold = folds[index]
        projection = Projection.of(fold.axes, solve(fold.axes), fold.axes.used, len(summed.genes))
        scores[np.ix_(fold.rows, fold.types)] = projection.apply(summed.sample.ranked, fold.rows)[0]
        return projection

    return summed.room.fill(folds, score, runner), scores
