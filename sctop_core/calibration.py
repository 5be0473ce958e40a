"""When to believe a call: its confidence, and whether the cell is novel. `calibrate` fits these figures."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sctop_core.calls import NOVEL, OK, Calls
from sctop_core.rows import Array
from sctop_core.signatures import Signatures

_DEEPEST = 1.6  # past this depth a cell has no more of its type's genes left to detect
_PROTOCOL_LOSS = 0.2  # a change of protocol alone can cost a cell this share of its signature
_SHALLOWEST = 2  # times as far down, in logs, as the thinned cells; nothing is extrapolated further


@dataclass(frozen=True)
class Calibration:
    """Depth is a cell's mass over that of its type's cells. Pairs are for a depth of 1 and for `thinned_depth`."""

    mass_unit: float  # about 1, unless the columns were standardised
    thinned_depth: float
    noise: float  # of the signatures on all genes
    sharpness: Array  # a pair: logits per unit of score
    strength: Array  # a pair for each type: the mean of its own cells, with the loss to depth taken out
    spread: Array  # likewise, their standard deviation
    least_fit: float  # in standard deviations; a cell that fits worse is novel

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {k: np.array(v) if isinstance(v, list) else v for k, v in document.items()}
        return cls(**fields)

    def for_types(self, types: Array) -> Self:
        return replace(self, strength=self.strength[:, types], spread=self.spread[:, types])

    def shallowness(self, depth: Array) -> Array:
        """0 at the reference's depth or more, and 1 at the thinned cells'."""
        return np.clip(np.log(depth) / np.log(self.thinned_depth), 0, _SHALLOWEST)

    def fit(self, strength: Array, depth: Array, types: Array) -> Array:
        """How many standard deviations a cell's signature is above that of the type's own cells at its depth."""
        shallowness = self.shallowness(depth)
        (usual, thinned), (spread, thinned_spread) = self.strength[:, types], self.spread[:, types]
        expected = usual + shallowness * (thinned - usual)
        return (strength / retained(depth) - expected) / (spread * (thinned_spread / spread) ** shallowness)


def retained(depth: Array) -> Array:
    """The share of a signature that is left at a depth. Detection saturates: half the mass keeps two thirds."""
    depth = np.minimum(depth, _DEEPEST)
    return 2 * depth / (1 + depth)


@dataclass(frozen=True)
class Judge:
    """A calibration, applied to one list of genes."""

    calibration: Calibration
    signatures: Signatures

    def __call__(self, calls: Calls, scores: Array, mass: Array, strength: Array) -> Calls:
        """Fills in the confidence, and marks novel cells. `strength` is that of the best type's signature."""
        calibration, signatures, best = self.calibration, self.signatures, calls.best
        depth = np.maximum(mass / (calibration.mass_unit * signatures.masses[best]), 1e-6)
        usual, thinned = calibration.sharpness
        # Sharpness is one over the scores' variance, to which the loss of genes adds noise. This is its growth.
        variance = 1 + usual * max(signatures.noise - calibration.noise, 0) / calibration.mass_unit**2
        # Held at the thinned cells' value below their depth, so that confidence goes on falling with the scores.
        sharpness = usual / variance * (thinned / usual) ** np.minimum(calibration.shallowness(depth), 1)
        logits = (scores - calls.score[:, None]) * sharpness[:, None].astype(np.float32)
        confidence = 1 / np.einsum("ct->c", np.exp(logits, out=logits))
        fits_badly = calibration.fit(strength, depth, best) < calibration.least_fit * variance**0.5
        fits_badly &= strength < (1 - _PROTOCOL_LOSS) * calibration.strength[0, best]
        return replace(
            calls, status=np.where(fits_badly & (calls.status == OK), NOVEL, calls.status), confidence=confidence
        )
