"""What a method is. A new one is a file in `methods/` that has this shape, and a line in the table there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self

from sctop_core.compute.parallel import Runner
from sctop_core.compute.rows import Array
from sctop_core.compute.shelf import Room, Shelf
from sctop_core.model.adjustment import Adjuster
from sctop_core.model.axes import Axes, Settings
from sctop_core.model.pooling import Pooling
from sctop_core.model.projection import Projection, SharedGenes
from sctop_core.model.sample import Sample
from sctop_core.model.sums import Needs, Sums


@dataclass(frozen=True)
class Parts:
    """What a method stores in a bundle, beside the axes and eta that all have."""

    arrays: Mapping[str, Array] = field(default_factory=dict)
    calibration: dict[str, Any] | None = None


@dataclass(frozen=True)
class Fold[Fitted]:
    method: Fitted  # fitted on the other folds
    types: Array  # their types' positions among all types
    rows: Array  # of the sample: this fold's cells of those types


@dataclass(frozen=True)
class HeldOut[Fitted]:
    """Cells that a basis has not seen: each fold's part of the sample, with the method fitted on the other folds."""

    folds: Shelf[Fold[Fitted]]
    tested: list[int]  # the folds that are validated; any others serve only to tune
    sample: Sample
    n_types: int
    room: Room
    runner: Runner

    @property
    def n_genes(self) -> int:
        return self.sample.ranked.rows.n_genes


@dataclass(frozen=True)
class Tuned[Fitted]:
    method: Fitted
    projections: Shelf[Projection]  # for each tested fold, on the atlas's genes
    best: Array  # for each row of the sample, its best type under the basis that did not see it
    adjuster: Adjuster | None = None  # of the whole basis, on the atlas's genes


class Scoring(Protocol):
    """A fitted basis, which never changes. This is all that scoring needs of it."""

    name: ClassVar[str]
    pooling: ClassVar[Pooling]

    @property
    def axes(self) -> Axes: ...

    def project(self, genes: SharedGenes, eta: Array | None = None) -> Projection:
        """Solves again on these genes, unless they are all, and `eta` is what `solve` gave."""


class Method(Scoring, Protocol):
    needs: ClassVar[Needs]

    @classmethod
    def fit(cls, sums: Sums, depth_direction: Array, settings: Settings) -> Self:
        """`depth_direction` is the mean change in each gene's z when cells are thinned."""

    def tune(self, held_out: HeldOut[Self]) -> Tuned[Self]:
        """Fits whatever needs cells that the basis has not seen."""

    def solve(self) -> Array:
        """eta for a query that has all genes."""

    def parts(self) -> Parts: ...

    @classmethod
    def restore(cls, axes: Axes, parts: Parts) -> Self: ...
