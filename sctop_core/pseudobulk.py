"""Pools groups of cells the way the method pools a type, in memory that follows the genes which each group has."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sctop_core.cells import Batch
from sctop_core.kernels.accumulate import sum_by_group
from sctop_core.kernels.rank import Ranked, rank
from sctop_core.parallel import Runner
from sctop_core.pool import library_normalised
from sctop_core.query import Query
from sctop_core.rows import Array, Rows

_WAITING_VALUES = 2_000_000


@dataclass(frozen=True)
class _Sums:
    """A row for each group."""

    values: Rows
    floors: Array


def pool_groups(query: Query, codes: Array, n_groups: int, runner: Runner) -> Ranked:
    """Each group as one sample. `codes` has each cell's group, or -1, which a cell without counts must have."""
    of_profiles = query.projection.axes.method.pools_profiles
    batches = query.cells.batches(runner.chunks_per_task, codes)
    sums = _total(runner.map(partial(_sum_batch, n_groups, of_profiles), batches))
    if of_profiles:
        return rank(sums.values)
    rows, sizes = sums.values, np.bincount(codes[codes >= 0], minlength=n_groups).clip(1)
    lengths = np.diff(rows.indptr)
    lifts, floor = rows.values / np.repeat(sizes, lengths), sums.floors / sizes
    for group in np.flatnonzero(lengths == rows.n_genes):  # it has every gene, so its lowest one is its floor
        own = lifts[rows.indptr[group] : rows.indptr[group + 1]]
        floor[group] += own.min()
        own -= own.min()
    unknown = np.full(n_groups, np.nan)
    return Ranked(replace(rows, values=lifts), lifts.astype(np.float32), floor, lengths, unknown, unknown, lengths < 0)


def _sum_batch(n_groups: int, of_profiles: bool, batch: Batch) -> _Sums:
    def of_chunk(ranked: Ranked, codes: Array) -> _Sums:
        weights = library_normalised(batch.cells.data.linear(ranked.rows)) if of_profiles else ranked.lift
        floors = np.bincount(codes[codes >= 0], ranked.floor[codes >= 0], n_groups)
        return _Sums(sum_by_group(ranked.rows, weights, codes, n_groups), floors)

    return _total(of_chunk(ranked, codes) for ranked, codes in batch)


def _total(parts: Iterable[_Sums]) -> _Sums:
    """Parts wait until they outweigh the total, so adding takes time in proportion to them and not to it."""
    held: list[_Sums] = []
    waiting = 0
    for part in parts:
        held.append(part)
        waiting += len(part.values.values) + 2 * len(part.floors)
        if waiting > max(2 * len(held[0].values.values), _WAITING_VALUES):
            held = [_added(held)]
            waiting = len(held[0].values.values)
    return _added(held)


def _added(parts: list[_Sums]) -> _Sums:
    if len(parts) == 1:
        return parts[0]
    rows, n_groups = Rows.concat([part.values for part in parts]), len(parts[0].floors)
    groups = np.tile(np.arange(n_groups), len(parts))
    return _Sums(sum_by_group(rows, rows.values, groups, n_groups), np.sum([part.floors for part in parts], axis=0))
