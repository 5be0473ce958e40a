"""Fits a recipe's method to its atlas, once on all cells and once without each fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sctop_core.building.atlas import LeftOut
from sctop_core.building.summing import Summed, sum_atlas
from sctop_core.bundle.formats import RULES
from sctop_core.compute.parallel import Runner, dense_algebra
from sctop_core.compute.rows import Array
from sctop_core.compute.shelf import Shelf
from sctop_core.errors import RecipeError
from sctop_core.evaluation.metrics import weighted_figures
from sctop_core.model.axes import Settings
from sctop_core.model.folds import fit_folds
from sctop_core.model.method import Fold, HeldOut, Method, Tuned
from sctop_core.model.methods import method_named
from sctop_core.readers import Dataset
from sctop_core.recipe import Recipe

_WORKING_COPIES = 6  # of its types x genes matrix, in float64, while a fold is solved


@dataclass(frozen=True)
class Trained:
    summed: Summed
    tuned: Tuned[Method]
    folds: Shelf[Fold[Method]]
    f_values: Array | None

    def sample_figures(self, best: Array, *, thinned: bool) -> dict[str, float]:
        """Top-1 and macro-F1 of these calls on the tested folds' part of the sample."""
        sample = self.summed.sample
        rows = np.concatenate([self.folds[index].rows for index in self.tuned.projections])
        rows = rows[sample.is_thinned[rows] == thinned]
        return weighted_figures(sample.truth[rows], best[rows], sample.stands_for[rows], len(self.summed.folded.types))


def train(recipe: Recipe, datasets: Sequence[Dataset], left_out: LeftOut, runner: Runner) -> Trained:
    summed, sums = sum_atlas(recipe, datasets, left_out, runner.during("Summing cells", 0, 0.75))
    runner.during("Calibrating", 0.75, 1)
    types, split, room = summed.folded.types, summed.folded.split, summed.room
    genes_kept = recipe.anova or (
        recipe.anova_percentile and math.ceil(len(summed.genes) * recipe.anova_percentile / 100)
    )
    settings = Settings(types, RULES, int(genes_kept) if genes_kept else None, recipe.standardize)
    with dense_algebra(min(split.folds, room.at_once), _WORKING_COPIES * 8 * room.values_each) as algebra:
        method, folds = fit_folds(method_named(recipe.method), sums, summed.sample, settings, room, algebra)
        f_values = sums.total.anova_f() if genes_kept else None
        del sums
        if not (tested := [index for index in folds if index < split.tested]):
            raise RecipeError(
                f"No held-out cell has a type that the other cells have too ({split.description}), so nothing can be "
                "validated. Choose another --group-by, or none."
            )
        tuned = method.tune(HeldOut(folds, tested, summed.sample, len(types), room, algebra))
    return Trained(summed, tuned, folds, f_values)
