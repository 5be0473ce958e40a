"""Fits all that needs held-out scores: the layer of `weighted`, the calibration, and the accuracy on shallow cells."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sctop_core.axes import Axes
from sctop_core.calibrate import Evidence, calibrate
from sctop_core.calibration import Calibration, Judge
from sctop_core.fold_bases import Fold, Weighed, fit_folds, score_sample, weigh_sample
from sctop_core.layer import fit_layer
from sctop_core.metrics import weighted_figures
from sctop_core.parallel import Runner, dense_algebra
from sctop_core.project import Projection
from sctop_core.recipe import Recipe
from sctop_core.rows import Array
from sctop_core.sample import Sample
from sctop_core.shelf import Shelf
from sctop_core.summed import FoldSums, Summed

_WORKING_COPIES = 6  # of its types x genes matrix, in float64, while a fold is solved


@dataclass(frozen=True)
class HeldOut:
    axes: Axes  # from all cells
    projections: Shelf[Projection]  # for each fold that is tested, the basis from the other folds
    shallow: dict[str, float]  # top-1 and macro-F1 of the thinned cells
    calibration: Calibration | None = None
    gain_of_weighted: float = 0  # in macro-F1, over the recipe's method


def fit_bases(summed: Summed, sums: FoldSums, recipe: Recipe) -> tuple[Axes, Shelf[Fold]]:
    with _dense_algebra(summed) as runner:
        return fit_folds(summed, sums, recipe, runner)


def hold_out(summed: Summed, axes: Axes, folds: Shelf[Fold]) -> HeldOut:
    with _dense_algebra(summed) as runner:
        return _hold_out(summed, axes, folds, runner)


def _dense_algebra(summed: Summed) -> AbstractContextManager[Runner]:
    return dense_algebra(min(summed.split.folds, summed.room.at_once), _WORKING_COPIES * 8 * summed.room.values_each)


def _hold_out(summed: Summed, axes: Axes, folds: Shelf[Fold], runner: Runner) -> HeldOut:
    sample, room, tested = summed.sample, summed.room, [index for index in folds if index < summed.split.tested]
    figures = partial(_figures, summed, np.concatenate([folds[index].rows for index in tested]))
    if not axes.method.calibrated:
        projections, scores = score_sample(summed, room.fill(tested, folds.__getitem__, runner), runner)
        return HeldOut(axes, projections, figures(_best(scores), thinned=True))

    weighed = weigh_sample(summed, folds, runner)
    # Even folds take the layer that the odd ones give, and the reverse: no cell is tested on a layer fitted to it.
    is_odd = sample.fold % 2 == 1
    layer_from = partial(_layer, sample, weighed, rough=not axes.method.weighs_genes)  # for `mean`, it is only advice
    for_even, for_odd = runner.map(layer_from, [is_odd, ~is_odd])
    layered = np.where(is_odd, _best(weighed.coefficients @ for_odd), _best(weighed.coefficients @ for_even))
    if axes.method.weighs_genes:
        axes = replace(axes, layer=layer_from(np.ones_like(is_odd)))
        for index in folds:
            folds.put(index, folds[index].with_layer(for_odd if index % 2 else for_even))
    signatures, mass, strength = weighed.signatures, weighed.mass, weighed.strength
    del weighed, layer_from  # the coefficients are as large as the scores
    projections, scores = score_sample(summed, folds, runner)

    columns = (scores, sample.truth, sample.is_thinned, sample.stands_for, mass, strength)
    noise = float(np.mean([signatures[index].noise for index in signatures]))
    calibration = calibrate(Evidence(*(column[mass > 0] for column in columns)), noise)

    def judged(index: int) -> Projection:
        return replace(projections[index], judge=Judge(calibration.for_types(folds[index].types), signatures[index]))

    best = _best(scores)
    gain = figures(layered, thinned=False)["f1_macro"] - figures(best, thinned=False)["f1_macro"]
    return HeldOut(axes, room.fill(tested, judged, runner), figures(best, thinned=True), calibration, gain)


def _layer(sample: Sample, weighed: Weighed, rows: Array, *, rough: bool) -> Array:
    rows = rows & (weighed.mass > 0)
    return fit_layer(weighed.coefficients[rows], sample.truth[rows], sample.stands_for[rows], rough=rough)


def _best(scores: Array) -> Array:
    return np.where(np.isnan(scores).any(axis=1), -1, scores.argmax(axis=1))


def _figures(summed: Summed, rows: Array, best: Array, *, thinned: bool) -> dict[str, float]:
    sample = summed.sample
    rows = rows[sample.is_thinned[rows] == thinned]
    return weighted_figures(sample.truth[rows], best[rows], sample.stands_for[rows], len(summed.types))
