"""The mixing matrix of `weighted`, which corrects each type's score with the coefficients of the others and of depth.

It is a logistic regression on held-out cells, drawn towards leaving the coefficients alone.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from sctop_core.compute.rows import Array

_RIDGE = 0.05  # on the change from the identity, in logits and against the loss summed over cells
USUAL_INVERSE_TEMPERATURE = 10.0  # logits per unit of score
_TEMPERATURE_RIDGE = 0.01  # perfectly separated types would otherwise send it to infinity
_LOWEST_LOGIT = -40  # lower ones add nothing, and would give the denormal numbers on which processors crawl
_MOST_STEPS = 150
_ROUGH_STEPS = 25  # enough to settle the labels, though not the scale of the scores


def fit_mixing(coefficients: Array, truth: Array, weights: Array, *, rough: bool) -> Array:
    """(types + 1) x types, on the scale of the identity. It has no intercept, so scores stay linear in z."""
    mixing = np.eye(coefficients.shape[1], coefficients.shape[1] - 1)
    # A type with no cell here, such as one that a single donor has, would be learnt as never right.
    seen, truth = np.unique(truth, return_inverse=True)
    if len(seen) > 1:
        inputs = np.append(seen, len(mixing) - 1)
        steps, precision = (_ROUGH_STEPS, np.float32) if rough else (_MOST_STEPS, np.float64)
        mixing[np.ix_(inputs, seen)] += _change(
            coefficients[:, inputs].astype(precision, copy=False), truth, weights, steps
        )
    return mixing.astype(np.float32)


def _change(inputs: Array, truth: Array, weights: Array, steps: int) -> Array:
    """The logits are `inputs @ (inverse_temperature * identity + change)`. Returns the change in units of score."""
    cells, weights = np.arange(len(truth)), (weights / weights.mean()).astype(inputs.dtype)[:, None]
    identity = np.eye(inputs.shape[1], inputs.shape[1] - 1)
    # Parameters are scaled by the loss's curvature at the start, which halves the number of steps.
    start = softmax(USUAL_INVERSE_TEMPERATURE * inputs[:, :-1], axis=1)
    start = weights * start * (1 - start)
    curvature = (inputs**2).T @ start
    del start
    scales = np.append(np.trace(curvature) + _TEMPERATURE_RIDGE, curvature + _RIDGE) ** -0.5

    def unpack(parameters: Array) -> tuple[float, Array]:
        values = parameters * scales
        return values[0], values[1:].reshape(identity.shape)

    def loss(parameters: Array) -> tuple[float, Array]:
        inverse_temperature, change = unpack(parameters)
        logits = inputs @ (inverse_temperature * identity + change).astype(inputs.dtype)
        logits -= logits.max(axis=1, keepdims=True)
        own = logits[cells, truth]
        errors = np.exp(np.maximum(logits, _LOWEST_LOGIT, out=logits), out=logits)
        totals = errors.sum(axis=1, keepdims=True)
        errors *= weights / totals
        errors[cells, truth] -= weights[:, 0]
        slope = inputs.T @ errors
        penalty = (_RIDGE * (change**2).sum() + _TEMPERATURE_RIDGE * inverse_temperature**2) / 2
        gradient = np.append(np.trace(slope) + _TEMPERATURE_RIDGE * inverse_temperature, slope + _RIDGE * change)
        return weights[:, 0].astype(np.float64) @ (np.log(totals[:, 0]) - own) + penalty, gradient * scales

    first = np.append(USUAL_INVERSE_TEMPERATURE, np.zeros(identity.size)) / scales
    options = {"maxiter": steps, "ftol": 1e-9}
    inverse_temperature, change = unpack(minimize(loss, first, jac=True, method="L-BFGS-B", options=options).x)
    # Labels that carry no signal leave no inverse temperature to divide by.
    return (change + min(inverse_temperature - 1, 0) * identity) / max(inverse_temperature, 1)
