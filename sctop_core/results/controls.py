"""Where endogenous cells of each type lie on that type's axis."""

import numpy as np
import pandas as pd

from sctop_core.compute.rows import Array
from sctop_core.shapes import Controls

PERCENTS = np.linspace(0, 100, 21)  # a bundle stores its controls at these


def controls_of(own_scores: Array, truth: Array, types: list[str]) -> Controls:
    scored = (truth >= 0) & ~np.isnan(own_scores)
    by_type = pd.Series(own_scores[scored], dtype=float).groupby(truth[scored])
    return {types[index]: np.percentile(scores, PERCENTS).round(5).tolist() for index, scores in by_type}


def percentiles(scores: pd.DataFrame, controls: Controls) -> pd.DataFrame:
    """Missing for a type that has no control cells."""
    placed = {name: np.interp(scores[name], quantiles, PERCENTS) for name, quantiles in controls.items()}
    return pd.DataFrame(placed, scores.index).reindex(columns=scores.columns)


def percentile_of_best(score: Array, best: Array, types: list[str], controls: Controls) -> Array:
    """Where each top score stands among the control cells of its type."""
    placed = np.full(len(score), np.nan, np.float32)
    for index, name in enumerate(types):
        if name in controls:
            placed[best == index] = np.interp(score[best == index], controls[name], PERCENTS)
    return placed
