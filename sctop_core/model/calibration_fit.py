"""Fits a calibration to the held-out scores of the sample."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from sctop_core.compute.rows import Array
from sctop_core.model.calibration import Calibration, retained
from sctop_core.model.mixing import USUAL_INVERSE_TEMPERATURE
from sctop_core.model.rules import Rules

_NOVEL_SHARE = 0.02  # of the atlas's own rightly called cells
_LEAST_FIT_RANGE = (-3.0, -1.5)  # a quantile of a few dozen cells can lie anywhere
_MISCALLED_WEIGHT = 0.05  # many of them are mislabelled or doublets
_PRIOR_CELLS = (1, 20)  # the pull of all types together on one type's mean, and on its variance
_LEAST_SPREAD = 0.1  # of the strength, since cells of one cell line or batch are more alike than a query's will be
_MISLABELLED = 1e-6  # bounds what one wrong label can cost
_SCORES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Evidence:
    """A row for each cell of the sample that a basis without it could score, at full depth or thinned."""

    scores: Array
    truth: Array
    is_thinned: Array
    weights: Array
    depth: Array  # its summed z above zero, over that of the mean cell of the true type
    strength: Array  # of the true type's signature


def calibrate(evidence: Evidence, noise: float, rules: Rules) -> Calibration:
    thinned = evidence.is_thinned
    depth_unit = float(evidence.depth[~thinned].mean())
    depth = evidence.depth / depth_unit
    thinned_depth = min(float(np.median(depth[thinned])), 0.8) if thinned.any() else 0.8
    is_right = evidence.scores.argmax(axis=1) == evidence.truth
    weights, strength = np.where(is_right, 1, _MISCALLED_WEIGHT), evidence.strength / retained(depth, rules)
    moments = [
        _moments(strength[rows], weights[rows], evidence.truth[rows], evidence.scores.shape[1])
        for rows in (~thinned, thinned if thinned.any() else ~thinned)
    ]
    means, spreads = np.swapaxes(moments, 0, 1)
    draft = Calibration(depth_unit, thinned_depth, noise, np.ones(2), means, spreads, 0, rules)
    fits = draft.fit(evidence.strength, depth, evidence.truth)[is_right & ~thinned]
    least_fit = np.clip(np.quantile(fits, _NOVEL_SHARE) if len(fits) else -np.inf, *_LEAST_FIT_RANGE)
    inverse_temperature = _inverse_temperature(evidence, np.minimum(draft.shallowness(depth), 1))
    return replace(draft, inverse_temperature=inverse_temperature, least_fit=float(least_fit))


def _moments(values: Array, weights: Array, types: Array, n_types: int) -> tuple[Array, Array]:
    """Each type's mean and standard deviation. A type with few cells, or none, borrows from the others."""

    def by_type(per_cell: Array, prior_cells: int) -> Array:
        sums = np.bincount(types, weights * per_cell, n_types) + prior_cells * np.average(per_cell, weights=weights)
        return sums / (np.bincount(types, weights, n_types) + prior_cells)

    means = by_type(values, _PRIOR_CELLS[0])
    spreads = np.sqrt(by_type((values - means[types]) ** 2, _PRIOR_CELLS[1]))
    return means, np.maximum(spreads, _LEAST_SPREAD * np.abs(means) + 1e-9)


def _inverse_temperature(evidence: Evidence, shallowness: Array) -> Array:
    """The pair under which a softmax best foretells which calls are right. A weak prior keeps it finite."""
    scores, best = evidence.scores, evidence.scores.argmax(axis=1)
    is_wrong, weights = best != evidence.truth, evidence.weights / evidence.weights.mean()
    mix = np.column_stack([1 - shallowness, shallowness])

    def loss(logs: Array) -> tuple[float, Array]:
        inverse_temperature, (odds, pull) = USUAL_INVERSE_TEMPERATURE * np.exp(mix @ logs), np.empty((2, len(best)))
        for rows in np.array_split(np.arange(len(best)), 1 + scores.size // _SCORES_AT_ONCE):
            logits = (scores[rows] - scores[rows, best[rows], None]) * inverse_temperature[rows, None]
            rivals = np.exp(logits)
            rivals[np.arange(len(rows)), best[rows]] = 0
            odds[rows] = rivals.sum(axis=1) + _MISLABELLED  # against the call
            pull[rows] = np.einsum("ct,ct->c", rivals, logits)
        slopes = weights * (1 / (1 + odds) - is_wrong / odds) * pull
        return logs @ logs + weights @ (np.log1p(odds) - is_wrong * np.log(odds)), 2 * logs + slopes @ mix

    logs = minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B", bounds=[(-8, 5)] * 2).x
    return USUAL_INVERSE_TEMPERATURE * np.exp(logs)
