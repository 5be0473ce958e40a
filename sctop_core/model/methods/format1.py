"""`mean` and `weighted` as bundles of format 1 hold them. They only score, and call the type of the highest score."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from sctop_core.compute.kernels.pick import times_picked_row
from sctop_core.compute.kernels.rank import Ranked
from sctop_core.compute.rows import Array
from sctop_core.model.axes import Axes
from sctop_core.model.calibration import Calibration, Calibrator
from sctop_core.model.calls import NOVEL, OK, Called, Members
from sctop_core.model.method import Parts
from sctop_core.model.mixing import partly_undone
from sctop_core.model.pooling import MeanOfZ, Pooling
from sctop_core.model.projection import Projection, SharedGenes
from sctop_core.model.signatures import Signatures
from sctop_core.model.weighting import Weighting


@dataclass(frozen=True)
class _HighestScore:
    calibrator: Calibrator
    signatures: Array

    def __call__(self, plain: Called, ranked: Ranked, cells: Array, members: Members | None) -> Called:
        calls, depth = plain.calls, self.calibrator.depth(plain.z_sum, plain.calls.best)
        logits = (plain.scores - calls.score[:, None]) * self.calibrator.inverse_temperature(depth)[:, None].astype(
            "f4"
        )
        confidence = 1 / np.einsum("ct->c", np.exp(logits, out=logits))
        strength = times_picked_row(self.signatures, ranked, cells, calls.best)
        is_novel = self.calibrator.is_novel(strength, depth, calls.best) & (calls.status == OK)
        return replace(
            plain, calls=replace(calls, status=np.where(is_novel, NOVEL, calls.status), confidence=confidence)
        )

    def log_odds(self, called: Called) -> None:
        return None


@dataclass(frozen=True)
class Mean:
    name: ClassVar[str] = "mean"
    pooling: ClassVar[Pooling] = MeanOfZ()

    axes: Axes
    weighting: Weighting
    calibration: Calibration
    detection: Array  # the share of the atlas's cells that detect each of its genes
    mixing: Array | None

    @classmethod
    def restore(cls, axes: Axes, parts: Parts) -> Self:
        arrays, calibration = parts.arrays, Calibration.from_json(parts.calibration or {}, axes.rules)
        return cls(axes, Weighting(*arrays["weighting"]), calibration, arrays["detection"], arrays.get("layer"))

    def project(self, genes: SharedGenes, eta: Array | None = None) -> Projection:
        if eta is None or genes.are_offset or len(genes.rows) < len(self.axes.used):
            eta = self._solve(genes)
        signatures, _ = Signatures.of(self.axes, self.weighting, genes.rows, genes.positions, genes.n_ranked)
        return replace(
            Projection.of(self.axes, eta, genes),
            constant=genes.are_offset,
            thins_deep_samples=True,
            shallow_below=self._shallow_below(genes),
            caller=_HighestScore(Calibrator(self.calibration, signatures.z_sums, signatures.noise), signatures.table),
        )

    def _solve(self, genes: SharedGenes) -> Array:
        return self.axes.least_squares(genes.rows, genes.are_offset)

    def _shallow_below(self, genes: SharedGenes) -> float:
        return self.axes.rules.shallow_from * float(self.detection[genes.in_atlas].sum())


class Weighted(Mean):
    name: ClassVar[str] = "weighted"

    def _solve(self, genes: SharedGenes) -> Array:
        assert self.mixing is not None
        xi, _ = self.axes.independent_columns(genes.rows, centred=True)
        weighting, rules = self.weighting.take(genes.rows), self.axes.rules
        mixing = partly_undone(self.mixing, 1 - weighting.weights.sum() / self.weighting.weights.sum(), rules)
        return (mixing.T @ weighting.coefficients(xi, rules.ridge)).astype(np.float32)

    def _shallow_below(self, genes: SharedGenes) -> float:
        return 0
