"""When to believe a call: its confidence, and whether the cell is novel. `calibration_fit` finds these figures."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from sctop_core.compute.rows import Array
from sctop_core.model.calls import NOVEL, OK, Calls
from sctop_core.model.rules import Rules
from sctop_core.model.signatures import Signatures

_STORED_AS = {"depth_unit": "mass_unit", "inverse_temperature": "sharpness"}


@dataclass(frozen=True)
class Calibration:
    """Depth is a cell's summed z above zero, over that of its type. Pairs are for the depths 1 and `thinned_depth`."""

    depth_unit: float  # about 1, unless the columns were standardised
    thinned_depth: float
    noise: float  # of the signatures on all genes
    inverse_temperature: Array  # a pair: logits per unit of score
    strength: Array  # a pair for each type: the mean of its own cells, with the loss to depth taken out
    spread: Array  # likewise, their standard deviation
    least_fit: float  # in standard deviations; a cell that fits worse is novel
    rules: Rules

    def to_json(self) -> dict[str, Any]:
        return {
            _STORED_AS.get(name, name): np.asarray(value).tolist()
            for name, value in vars(self).items()
            if name != "rules"
        }

    @classmethod
    def from_json(cls, document: dict[str, Any], rules: Rules) -> Self:
        stored = {field.name: document[_STORED_AS.get(field.name, field.name)] for field in fields(cls)[:-1]}
        values: dict[str, Any] = {name: np.array(it) if isinstance(it, list) else it for name, it in stored.items()}
        return cls(**values, rules=rules)

    def for_types(self, types: Array) -> Self:
        return replace(self, strength=self.strength[:, types], spread=self.spread[:, types])

    def shallowness(self, depth: Array) -> Array:
        """0 at the atlas's depth or more, and 1 at the thinned cells'."""
        return np.clip(np.log(depth) / np.log(self.thinned_depth), 0, self.rules.shallowest)

    def fit(self, strength: Array, depth: Array, types: Array) -> Array:
        """How many standard deviations a cell's signature is above that of the type's own cells at its depth."""
        shallowness = self.shallowness(depth)
        (usual, thinned), (spread, thinned_spread) = self.strength[:, types], self.spread[:, types]
        expected = usual + shallowness * (thinned - usual)
        return (strength / retained(depth, self.rules) - expected) / (spread * (thinned_spread / spread) ** shallowness)


def retained(depth: Array, rules: Rules) -> Array:
    """The share of a signature that is left at a depth. Detection saturates: half the depth keeps two thirds."""
    depth = np.minimum(depth, rules.saturated_depth)
    return 2 * depth / (1 + depth)


@dataclass(frozen=True)
class Calibrator:
    """A calibration, applied to one list of genes."""

    calibration: Calibration
    signatures: Signatures

    def __call__(self, calls: Calls, scores: Array, z_sum: Array, strength: Array) -> Calls:
        """Fills in the confidence, and marks novel cells. `strength` is that of the best type's signature."""
        calibration, signatures, best = self.calibration, self.signatures, calls.best
        depth = np.maximum(z_sum / (calibration.depth_unit * signatures.z_sums[best]), calibration.rules.least_depth)
        usual, thinned = calibration.inverse_temperature
        # The temperature is the scores' variance, to which the loss of genes adds noise. This is its growth.
        variance = 1 + usual * max(signatures.noise - calibration.noise, 0) / calibration.depth_unit**2
        # Held at the thinned cells' value below their depth, so that confidence goes on falling with the scores.
        inverse_temperature = usual / variance * (thinned / usual) ** np.minimum(calibration.shallowness(depth), 1)
        logits = (scores - calls.score[:, None]) * inverse_temperature[:, None].astype(np.float32)
        confidence = 1 / np.einsum("ct->c", np.exp(logits, out=logits))
        fits_badly = calibration.fit(strength, depth, best) < calibration.least_fit * variance**0.5
        fits_badly &= strength < (1 - calibration.rules.protocol_loss) * calibration.strength[0, best]
        return replace(
            calls, status=np.where(fits_badly & (calls.status == OK), NOVEL, calls.status), confidence=confidence
        )
