"""Tunes a labeller on cells that it has not seen: its mixing matrix, its confidence, and when a cell is novel."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sctop_core.compute.rows import Array
from sctop_core.compute.shelf import Shelf
from sctop_core.model.calibration_fit import Evidence, calibrate
from sctop_core.model.labeller import Labeller, Lens
from sctop_core.model.method import HeldOut
from sctop_core.model.mixing import families_of, fit_mixing
from sctop_core.model.projection import SharedGenes
from sctop_core.model.protocol import Agreement, Likeness

_MOST_MIXINGS = 5  # more folds than this share theirs


@dataclass(frozen=True)
class TunedLabeller:
    whole: Labeller
    of_fold: Callable[[int], Labeller]  # with a mixing matrix that was not fitted to that fold's cells
    lenses: Shelf[Lens]
    best: Array  # this and `depth`: for each row of the sample
    depth: Array  # summed z above zero, over that of the true type's mean cell; 0 for a row that could not be read


def tune_labeller[Fitted](
    whole: Labeller, held_out: HeldOut[Fitted], labeller_of: Callable[[Fitted], Labeller]
) -> TunedLabeller:
    sample, size = held_out.sample, len(held_out.sample.truth)
    coefficients = np.zeros((size, held_out.n_types + 1), np.float32)  # a type that a fold lacks has 0
    depth, strength, correlation, common_depth = np.zeros((4, size))

    def read(index: int) -> Lens:  # no two folds write the same rows
        fold = held_out.folds[index]
        labeller, own = labeller_of(fold.method), np.searchsorted(fold.types, sample.truth[fold.rows])
        genes = SharedGenes.of_atlas(labeller.means, held_out.n_genes)
        lens = labeller.lens(genes)
        cut, found, likeness = lens.read(sample.ranked, fold.rows)
        coefficients[np.ix_(fold.rows, np.append(fold.types, -1))] = found
        depth[fold.rows] = sample.z_sums(fold.rows, genes.positions) / labeller.z_sums(genes)[own]
        strength[fold.rows] = lens.strength(cut, own)
        correlation[fold.rows], common_depth[fold.rows] = likeness.correlation, likeness.depth
        return lens

    lenses: Shelf[Lens] = held_out.room.fill(held_out.folds, read, held_out.runner)
    is_read, turn = depth > 0, sample.fold % _MOST_MIXINGS
    families = families_of(
        (whole.means.xi - whole.means.xi.mean(axis=1, keepdims=True)) * whole.weighting.weights[:, None] ** 0.5
    )

    def mixing_without(left_out: int) -> Array:
        rows = is_read & (turn != left_out)
        return fit_mixing(coefficients[rows], sample.truth[rows], sample.stands_for[rows], families)

    turns = [-1, *sorted({index % _MOST_MIXINGS for index in held_out.folds})]
    mixings = dict(zip(turns, held_out.runner.map(mixing_without, turns), strict=True))
    evidence = np.zeros((size, held_out.n_types), np.float32)
    for left_out in turns[1:]:
        evidence[turn == left_out] = coefficients[turn == left_out] @ mixings[left_out]

    columns = (evidence, sample.truth, sample.is_thinned, sample.stands_for, depth, strength)
    noise = float(np.mean([lenses[index].signatures.noise for index in lenses]))
    calibration = calibrate(Evidence(*(column[is_read] for column in columns)), noise, whole.means.rules)
    agreement = Agreement.fit(Likeness(correlation[is_read], common_depth[is_read]))

    def of_fold(index: int) -> Labeller:
        fold = held_out.folds[index]
        mixing = mixings[index % _MOST_MIXINGS][np.ix_(np.append(fold.types, -1), fold.types)]
        return replace(
            labeller_of(fold.method), mixing=mixing, calibration=calibration.for_types(fold.types), agreement=agreement
        )

    tuned = replace(whole, mixing=mixings[-1], calibration=calibration, agreement=agreement)
    return TunedLabeller(tuned, of_fold, lenses, np.where(is_read, evidence.argmax(axis=1), -1), depth)
