"""Scores a query's cells, a chunk at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from sctop_core.compute.parallel import Runner
from sctop_core.compute.rows import Array
from sctop_core.errors import InputError
from sctop_core.model.calls import Called
from sctop_core.model.projection import Projection
from sctop_core.scoring.alignment import Query
from sctop_core.scoring.cells import Batch


@dataclass(frozen=True)
class Scored:
    """Consecutive cells."""

    called: Called
    detected: Array  # genes
    thinned: Array
    shallow: Array  # far shallower than the atlas

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        arrays = zip(*((part.detected, part.thinned, part.shallow) for part in parts), strict=True)
        return cls(Called.concat([part.called for part in parts]), *map(np.concatenate, arrays))

    def __len__(self) -> int:
        return len(self.detected)


def score_cells(query: Query, tau: float, runner: Runner) -> Iterator[Scored]:
    if not query.data.shape[0]:
        raise InputError(f"{query.data.origin['name']} has no cells. Check how it was filtered.")
    score_batch = partial(_score_batch, query.projection, tau)
    return runner.map(score_batch, query.cells.batches(runner.chunks_per_task))


def _score_batch(projection: Projection, tau: float, batch: Batch) -> Scored:
    parts = []
    for ranked, _ in batch:
        called = projection.call(ranked, np.arange(len(ranked.rows)), tau)
        shallow = (ranked.detected < projection.shallow_below) & (called.calls.best >= 0)
        parts.append(Scored(called, ranked.detected, ranked.thinned, shallow))
    return Scored.concat(parts)
