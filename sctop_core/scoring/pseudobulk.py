"""Pools groups of cells the way the method pools a type, in memory that follows the genes which each group has."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sctop_core.compute.kernels.accumulate import sum_by_group
from sctop_core.compute.kernels.rank import Ranked
from sctop_core.compute.parallel import Runner
from sctop_core.compute.rows import Array, Rows
from sctop_core.model.pooling import Pooling
from sctop_core.scoring.alignment import Query
from sctop_core.scoring.cells import Batch

_WAITING_VALUES = 2_000_000


@dataclass(frozen=True)
class _Sums:
    """A row for each group."""

    values: Rows
    zero_sums: Array


def pool_groups(query: Query, codes: Array, n_groups: int, runner: Runner) -> Ranked:
    """Each group as one sample. `codes` has each cell's group, or -1, which a cell without counts must have."""
    batches = query.cells.batches(runner.chunks_per_task, codes)
    sums = _total(runner.map(partial(_sum_batch, n_groups, query.pooling), batches))
    return query.pooling.samples(
        sums.values, sums.zero_sums, np.bincount(codes[codes >= 0], minlength=n_groups).clip(1)
    )


def _sum_batch(n_groups: int, pooling: Pooling, batch: Batch) -> _Sums:
    def of_chunk(ranked: Ranked, codes: Array) -> _Sums:
        weights = pooling.entry_weights(ranked, batch.cells.data.linear)
        zero_sums = np.bincount(codes[codes >= 0], ranked.z_of_zero[codes >= 0], n_groups)
        return _Sums(sum_by_group(ranked.rows, weights, codes, n_groups), zero_sums)

    return _total(of_chunk(ranked, codes) for ranked, codes in batch)


def _total(parts: Iterable[_Sums]) -> _Sums:
    """Parts wait until they outweigh the total, so adding takes time in proportion to them and not to it."""
    held: list[_Sums] = []
    waiting = 0
    for part in parts:
        held.append(part)
        waiting += len(part.values.values) + 2 * len(part.zero_sums)
        if waiting > max(2 * len(held[0].values.values), _WAITING_VALUES):
            held = [_added(held)]
            waiting = len(held[0].values.values)
    return _added(held)


def _added(parts: list[_Sums]) -> _Sums:
    if len(parts) == 1:
        return parts[0]
    rows, n_groups = Rows.concat([part.values for part in parts]), len(parts[0].zero_sums)
    groups = np.tile(np.arange(n_groups), len(parts))
    return _Sums(sum_by_group(rows, rows.values, groups, n_groups), np.sum([part.zero_sums for part in parts], axis=0))
