"""Each fold's basis, and all that is fitted to the sample's scores against the basis that did not see it."""

from dataclasses import dataclass, replace

import numpy as np

from sctop_core.axes import Axes, fit
from sctop_core.calibrate import Evidence, calibrate
from sctop_core.calibration import Calibration, Judge
from sctop_core.errors import RecipeError
from sctop_core.kernels.pick import times_picked_row
from sctop_core.layer import fit_layer
from sctop_core.metrics import weighted_figures
from sctop_core.project import Projection, solve
from sctop_core.recipe import Recipe
from sctop_core.rows import Array
from sctop_core.sample import Sample
from sctop_core.signatures import Signatures
from sctop_core.summed import Summed


@dataclass(frozen=True)
class HeldOut:
    axes: Axes  # from all cells
    calibration: Calibration | None
    projections: dict[int, Projection]  # for each fold that is tested, the basis from the other folds
    shallow: dict[str, float]  # top-1 and macro-F1 of the thinned cells
    gain_of_weighted: float  # in macro-F1, over the recipe's method


@dataclass(frozen=True)
class _Fold:
    axes: Axes  # from the other folds
    types: Array  # their types' positions among all types
    rows: Array  # of the sample: this fold's cells of those types

    @property
    def inputs(self) -> Array:
        """Its coefficients' positions among a whole basis's, of which the last is for depth."""
        return np.append(self.types, -1)


@dataclass(frozen=True)
class _Weighed:
    """The sample under each fold's gene weights. A type that a fold lacks has a coefficient of 0."""

    signatures: dict[int, Signatures]
    coefficients: Array
    mass: Array  # this and `strength` are as in Evidence; 0 for a row that could not be scored
    strength: Array


def hold_out(summed: Summed, recipe: Recipe) -> HeldOut:
    sample, types, split, n_genes = summed.sample, summed.types, summed.split, len(summed.genes)
    axes, folds = _fit_folds(summed, recipe)
    is_tested = np.zeros(len(sample.truth), bool)
    for index, fold in folds.items():
        is_tested[fold.rows] = index < split.tested

    def figures(scores: Array, rows: Array) -> dict[str, float]:
        best = np.where(np.isnan(scores[:, 0]), -1, scores.argmax(axis=1))
        return weighted_figures(sample.truth[rows], best[rows], sample.stands_for[rows], len(types))

    if axes.weighting is None:
        projections, scores = _score(folds, sample, len(types), n_genes)
        tested = {index: projections[index] for index in folds if index < split.tested}
        return HeldOut(axes, None, tested, figures(scores, is_tested & sample.is_thinned), 0)

    weighed = _weigh(folds, sample, len(types), n_genes)
    scored = weighed.mass > 0

    def layer_from(rows: Array) -> Array:
        return fit_layer(weighed.coefficients[rows], sample.truth[rows], sample.stands_for[rows])

    # Even folds take the layer that the odd ones give, and the reverse: no cell is tested on a layer fitted to it.
    side = sample.fold % 2
    layers = [layer_from(scored & (side != own)) for own in (0, 1)]
    if axes.method.weighs_genes:
        axes = replace(axes, layer=layer_from(scored))
        for index, fold in folds.items():
            layer = layers[index % 2][np.ix_(fold.inputs, fold.types)]
            folds[index] = replace(fold, axes=replace(fold.axes, layer=layer))
    projections, scores = _score(folds, sample, len(types), n_genes)

    columns = (scores, sample.truth, sample.is_thinned, sample.stands_for, weighed.mass, weighed.strength)
    evidence = Evidence(*(column[scored] for column in columns))
    calibration = calibrate(evidence, float(np.mean([signatures.noise for signatures in weighed.signatures.values()])))
    tested = {
        index: replace(projections[index], judge=Judge(calibration.for_types(fold.types), weighed.signatures[index]))
        for index, fold in folds.items()
        if index < split.tested
    }
    layered = np.where(side[:, None], weighed.coefficients @ layers[1], weighed.coefficients @ layers[0])
    own, weighted = (figures(found, is_tested & ~sample.is_thinned)["f1_macro"] for found in (scores, layered))
    return HeldOut(axes, calibration, tested, figures(scores, is_tested & sample.is_thinned), weighted - own)


def _fit_folds(summed: Summed, recipe: Recipe) -> tuple[Axes, dict[int, _Fold]]:
    """A fold's basis is the total less that fold, so no number of folds needs another pass."""
    by_fold, sample, types, split = summed.gathered.sums, summed.sample, summed.types, summed.split
    total, changes = by_fold.over_folds(), sample.shallowing(split.folds)
    sizes = np.bincount(sample.fold[sample.is_thinned & (sample.fold >= 0)], minlength=split.folds)
    axes = fit(total, types, recipe, changes.sum(axis=0) / max(sizes.sum(), 1))
    solve(axes)  # refuses dependent types as the whole basis has them, before a fold can
    folds = {}
    for index in range(split.folds):
        training = total.without(by_fold, index)
        if (training.cells * by_fold.cells[index]).any():
            shallowing = (changes.sum(axis=0) - changes[index]) / max(sizes.sum() - sizes[index], 1)
            rows = np.flatnonzero((sample.fold == index) & (training.cells[sample.truth] > 0))
            folds[index] = _Fold(fit(training, types, recipe, shallowing), np.flatnonzero(training.cells), rows)
    if min(folds, default=split.tested) >= split.tested:
        raise RecipeError(
            f"No held-out cell has a type that the other cells have too ({split.description}), so nothing can be "
            "validated. Choose another --group-by, or none."
        )
    return axes, folds


def _weigh(folds: dict[int, _Fold], sample: Sample, n_types: int, n_genes: int) -> _Weighed:
    size = len(sample.truth)
    weighed = _Weighed({}, np.zeros((size, n_types + 1), np.float32), np.zeros(size), np.zeros(size))
    for index, fold in folds.items():
        axes, own = fold.axes, np.searchsorted(fold.types, sample.truth[fold.rows])
        signatures, coefficients = Signatures.of(axes, slice(None), axes.used, n_genes)
        found, mass = Projection.of(axes, coefficients, axes.used, n_genes).apply(sample.ranked, fold.rows)
        weighed.signatures[index] = signatures
        weighed.coefficients[np.ix_(fold.rows, fold.inputs)] = found
        weighed.mass[fold.rows] = mass / signatures.masses[own]
        weighed.strength[fold.rows] = times_picked_row(signatures.table, sample.ranked, fold.rows, own)
    return weighed


def _score(folds: dict[int, _Fold], sample: Sample, n_types: int, n_genes: int) -> tuple[dict[int, Projection], Array]:
    projections, scores = {}, np.zeros((len(sample.truth), n_types), np.float32)
    for index, fold in folds.items():
        projections[index] = Projection.of(fold.axes, solve(fold.axes), fold.axes.used, n_genes)
        scores[np.ix_(fold.rows, fold.types)] = projections[index].apply(sample.ranked, fold.rows)[0]
    return projections, scores
