"""The method of the theory: a type's column is the mean of its cells' z, and scores are the least-squares fit.

It allows for a query's depth and gene list, and gives calls a confidence and a test of novelty.
"""

from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from sctop_core.compute.kernels.pick import times_picked_row
from sctop_core.compute.rows import Array
from sctop_core.compute.shelf import Shelf
from sctop_core.model.axes import Axes, Settings
from sctop_core.model.calibration import Calibration, Calibrator
from sctop_core.model.calibration_fit import Evidence, calibrate
from sctop_core.model.folds import best_of, score_sample
from sctop_core.model.method import HeldOut, Parts, Tuned
from sctop_core.model.mixing import fit_mixing
from sctop_core.model.pooling import MeanOfZ, Pooling
from sctop_core.model.projection import Projection, SharedGenes
from sctop_core.model.sample import Sample
from sctop_core.model.signatures import Signatures
from sctop_core.model.sums import Needs, Sums
from sctop_core.model.weighting import Weighting


@dataclass(frozen=True)
class Weighed:
    """The sample under each fold's gene weights. A type that a fold lacks has a coefficient of 0."""

    signatures: Shelf[Signatures]
    coefficients: Array  # of each type, then of the depth direction
    depth: Array  # summed z above zero, over that of the true type's mean cell; 0 for a row that could not be scored
    strength: Array  # of the true type's signature

    def mixing(self, sample: Sample, rows: Array, *, rough: bool) -> Array:
        rows = rows & (self.depth > 0)
        return fit_mixing(self.coefficients[rows], sample.truth[rows], sample.stands_for[rows], rough=rough)


@dataclass(frozen=True)
class Mean:
    name: ClassVar[str] = "mean"
    needs: ClassVar[Needs] = Needs(squares=True)
    pooling: ClassVar[Pooling] = MeanOfZ()

    axes: Axes
    weighting: Weighting
    calibration: Calibration | None = None
    detection: Array | None = None  # the share of the atlas's cells that detect each of its genes

    @classmethod
    def fit(cls, sums: Sums, depth_direction: Array, settings: Settings) -> Self:
        axes = Axes.fit(partial(cls.pooling.columns, sums), sums, settings)
        return cls(axes, Weighting.fit(sums, depth_direction).take(axes.used))

    def tune(self, held_out: HeldOut[Self]) -> Tuned[Self]:
        sample, weighed = held_out.sample, _weigh_sample(held_out)
        method, best_if_weighted = self._mix(held_out, weighed)
        signatures, depth, strength = weighed.signatures, weighed.depth, weighed.strength
        del weighed  # its coefficients are as large as the scores
        projections, scores = score_sample(held_out, held_out.folds)

        columns = (scores, sample.truth, sample.is_thinned, sample.stands_for, depth, strength)
        noise = float(np.mean([signatures[index].noise for index in signatures]))
        calibration = calibrate(Evidence(*(column[depth > 0] for column in columns)), noise, self.axes.rules)

        def calibrated(index: int) -> Projection:
            calibrator = Calibrator(calibration.for_types(held_out.folds[index].types), signatures[index])
            return replace(projections[index], calibrator=calibrator)

        method = replace(method, calibration=calibration, detection=sample.detection())
        tested = held_out.room.fill(held_out.tested, calibrated, held_out.runner)
        return Tuned(method, tested, best_of(scores), best_if_weighted)

    def solve(self) -> Array:
        return self._solve(slice(None), constant=False)

    def project(self, genes: SharedGenes, eta: Array | None = None) -> Projection:
        if eta is None or genes.are_offset or len(genes.rows) < len(self.axes.used):
            eta = self._solve(genes.rows, genes.are_offset)
        projection = replace(Projection.of(self.axes, eta, genes), constant=genes.are_offset, thins_deep_samples=True)
        if self.calibration is None:
            return projection
        signatures, _ = Signatures.of(self.axes, self.weighting, genes.rows, genes.positions, genes.n_ranked)
        calibrator = Calibrator(self.calibration, signatures)
        return replace(projection, calibrator=calibrator, shallow_below=self._shallow_below(genes))

    def parts(self) -> Parts:
        assert self.calibration
        assert self.detection is not None
        arrays = {"weighting": np.array(astuple(self.weighting)), "detection": self.detection}
        return Parts(arrays, self.calibration.to_json())

    @classmethod
    def restore(cls, axes: Axes, parts: Parts) -> Self:
        assert parts.calibration
        calibration = Calibration.from_json(parts.calibration, axes.rules)
        return cls(axes, Weighting(*parts.arrays["weighting"]), calibration, parts.arrays["detection"])

    def _solve(self, rows: Array | slice, constant: bool) -> Array:
        return self.axes.least_squares(rows, constant)

    def _mix(self, held_out: HeldOut[Self], weighed: Weighed) -> tuple[Self, Array | None]:
        """`mean` mixes nothing, but finds roughly what that would gain, for a build's advice."""
        is_odd, (for_even, for_odd) = crossed_mixings(held_out, weighed, rough=True)
        return self, np.where(is_odd, best_of(weighed.coefficients @ for_odd), best_of(weighed.coefficients @ for_even))

    def _shallow_below(self, genes: SharedGenes) -> float:
        assert self.detection is not None
        return self.axes.rules.shallow_from * float(self.detection[genes.in_atlas].sum())


def crossed_mixings[Fitted](held_out: HeldOut[Fitted], weighed: Weighed, *, rough: bool) -> tuple[Array, list[Array]]:
    """Even folds take the matrix that the odd ones give, and the reverse: no cell is tested on one fitted to it."""
    is_odd = held_out.sample.fold % 2 == 1
    return is_odd, list(held_out.runner.map(partial(weighed.mixing, held_out.sample, rough=rough), [is_odd, ~is_odd]))


def _weigh_sample[Fitted: Mean](held_out: HeldOut[Fitted]) -> Weighed:
    sample, size = held_out.sample, len(held_out.sample.truth)
    coefficients, (depth, strength) = np.zeros((size, held_out.n_types + 1), np.float32), np.zeros((2, size))

    def weigh(index: int) -> Signatures:  # no two folds write the same rows
        fold = held_out.folds[index]
        axes, own = fold.method.axes, np.searchsorted(fold.types, sample.truth[fold.rows])
        genes = SharedGenes.of_atlas(axes, held_out.n_genes)
        signatures, by_gene = Signatures.of(axes, fold.method.weighting, genes.rows, genes.positions, genes.n_ranked)
        found, z_sums = Projection.of(axes, by_gene, genes).apply(sample.ranked, fold.rows)
        coefficients[np.ix_(fold.rows, np.append(fold.types, -1))] = found
        depth[fold.rows] = z_sums / signatures.z_sums[own]
        strength[fold.rows] = times_picked_row(signatures.table, sample.ranked, fold.rows, own)
        return signatures

    return Weighed(held_out.room.fill(held_out.folds, weigh, held_out.runner), coefficients, depth, strength)
