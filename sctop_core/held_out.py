"""Fits all that needs held-out scores: the layer of `weighted`, the calibration, and the accuracy on shallow cells."""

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
from sctop_core.summed import Summed

_WORKING_COPIES = 6  # of its types x genes matrix, in float64, while a fold is solved


@dataclass(frozen=True)
class HeldOut:
    axes: Axes  # from all cells
    projections: dict[int, Projection]  # for each fold that is tested, the basis from the other folds
    shallow: dict[str, float]  # top-1 and macro-F1 of the thinned cells
    calibration: Calibration | None = None
    gain_of_weighted: float = 0  # in macro-F1, over the recipe's method


def hold_out(summed: Summed, recipe: Recipe) -> HeldOut:
    with dense_algebra(summed.split.folds, _WORKING_COPIES * 8 * len(summed.types) * len(summed.genes)) as runner:
        return _hold_out(summed, recipe, runner)


def _hold_out(summed: Summed, recipe: Recipe, runner: Runner) -> HeldOut:
    axes, folds = fit_folds(summed, recipe, runner)
    sample, tested = summed.sample, {index: fold for index, fold in folds.items() if index < summed.split.tested}
    if not axes.method.calibrated:
        projections, scores = score_sample(summed, tested, runner)
        return HeldOut(axes, projections, _figures(sample, tested, scores, thinned=True))

    weighed = weigh_sample(summed, folds, runner)
    # Even folds take the layer that the odd ones give, and the reverse: no cell is tested on a layer fitted to it.
    is_odd = sample.fold % 2 == 1
    layer_from = partial(_layer, sample, weighed, rough=not axes.method.weighs_genes)  # for `mean`, it is only advice
    for_even, for_odd = runner.map(layer_from, [is_odd, ~is_odd])
    if axes.method.weighs_genes:
        axes = replace(axes, layer=layer_from(np.ones_like(is_odd)))
        folds = {index: fold.with_layer(for_odd if index % 2 else for_even) for index, fold in folds.items()}
    projections, scores = score_sample(summed, folds, runner)

    columns = (scores, sample.truth, sample.is_thinned, sample.stands_for, weighed.mass, weighed.strength)
    noise = float(np.mean([signatures.noise for signatures in weighed.signatures.values()]))
    calibration = calibrate(Evidence(*(column[weighed.mass > 0] for column in columns)), noise)
    judged = {
        index: replace(projections[index], judge=Judge(calibration.for_types(fold.types), weighed.signatures[index]))
        for index, fold in tested.items()
    }
    layered = np.where(is_odd[:, None], weighed.coefficients @ for_odd, weighed.coefficients @ for_even)
    own, weighted = (_figures(sample, tested, found, thinned=False)["f1_macro"] for found in (scores, layered))
    return HeldOut(axes, judged, _figures(sample, tested, scores, thinned=True), calibration, weighted - own)


def _layer(sample: Sample, weighed: Weighed, rows: Array, *, rough: bool) -> Array:
    rows = rows & (weighed.mass > 0)
    return fit_layer(weighed.coefficients[rows], sample.truth[rows], sample.stands_for[rows], rough=rough)


def _figures(sample: Sample, tested: dict[int, Fold], scores: Array, *, thinned: bool) -> dict[str, float]:
    rows = np.concatenate([fold.rows for fold in tested.values()])
    rows = rows[sample.is_thinned[rows] == thinned]
    best = np.where(np.isnan(scores[rows]).any(axis=1), -1, scores[rows].argmax(axis=1))
    return weighted_figures(sample.truth[rows], best, sample.stands_for[rows], scores.shape[1])
