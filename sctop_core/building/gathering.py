"""One pass that sums an atlas's cells by fold and type."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sctop_core.compute.kernels.accumulate import accumulate
from sctop_core.compute.parallel import Runner
from sctop_core.compute.rows import Array, Rows
from sctop_core.model.pooling import library_normalised
from sctop_core.model.sums import Needs, Sums
from sctop_core.scoring.cells import Batch, Cells

_SUMS_IN_FLIGHT_BYTES = 300_000_000
_CELLS_PER_SUM = 100  # a task should add at least about this many cells to each of its sums, or merging dominates
# More rounds of tasks show progress in finer steps, but each task's sums have to be merged, and from afar sent too.
_MOST_ROUNDS, _MOST_REMOTE_ROUNDS = 25, 2


@dataclass(frozen=True)
class Plan:
    """What to sum. A cell's code is `fold * types + type`, and `folds` of the folds are summed from `first_fold`."""

    types: int
    genes: int
    needs: Needs
    folds: int = 1
    first_fold: int = 0

    def zeros(self) -> Sums:
        return Sums.zeros(self.folds, self.types, self.genes, self.needs)


@dataclass
class Gathered:
    sums: Sums
    detected: Array  # this and `total`: for each cell that has a code, in order. An empty cell is not in the sums.
    total: Array
    sampled: list[Rows]  # with linear values

    def add(self, later: Gathered) -> None:
        self.sums.add(later.sums)
        self.detected, self.total = np.append(self.detected, later.detected), np.append(self.total, later.total)
        self.sampled += later.sampled


def gather(sources: Sequence[tuple[Cells, Array]], plan: Plan, runner: Runner) -> Gathered:
    """`sources` pairs cells with their codes. A cell with the code -1 is passed over."""
    batches = [batch for cells, codes in sources for batch in _batches(cells, codes, plan, runner)]
    sums_bytes = 8 * plan.folds * plan.types * plan.genes * (1 + plan.needs.profiles)
    most_ahead = max(1, _SUMS_IN_FLIGHT_BYTES // sums_bytes)
    return runner.reduce(partial(_gather_batch, plan), batches, Gathered.add, most_ahead)


def _batches(cells: Cells, codes: Array, plan: Plan, runner: Runner) -> list[Batch]:
    tasks = max(1, len(codes) // (_CELLS_PER_SUM * plan.folds * plan.types))
    rounds = min(-(-tasks // runner.slots), _MOST_ROUNDS if runner.executor is None else _MOST_REMOTE_ROUNDS)
    # Whole rounds, so that no thread idles in the last one.
    return cells.batches(max(runner.chunks_per_task, -(-len(cells.data.chunks()) // (rounds * runner.slots))), codes)


def _gather_batch(plan: Plan, batch: Batch) -> Gathered:
    sums, n_codes = plan.zeros(), plan.folds * plan.types
    zero_sums, squares_of_zero = np.zeros(n_codes), np.zeros(plan.folds)
    detected, total, sampled = [], [], []
    for (start, _), (ranked, given) in zip(batch.parts, batch, strict=True):
        if (wanted := batch.cells.sampled) is not None:
            first, last = np.searchsorted(wanted, [start, start + len(given)])
            sampled.append(batch.cells.data.linear(ranked.rows.take(wanted[first:last] - start)))
        detected.append(ranked.detected[given >= 0])
        total.append(ranked.total[given >= 0])
        codes = given - plan.first_fold * plan.types
        codes = np.where((ranked.detected > 0) & (codes >= 0) & (codes < n_codes), codes, -1)
        used = codes >= 0
        sums.cells += np.bincount(codes[used], minlength=n_codes).reshape(sums.cells.shape)
        zero_sums += np.bincount(codes[used], ranked.z_of_zero[used], n_codes)
        accumulate(sums.z.reshape(n_codes, -1), ranked, ranked.z_above_zero, codes)
        if plan.needs.squares:
            folds = codes // plan.types
            squares_of_zero += np.bincount(folds[used], ranked.z_of_zero[used] ** 2, plan.folds)
            accumulate(sums.squares, ranked, ranked.square_above_zero(), folds)
        if plan.needs.profiles:
            shares = library_normalised(batch.cells.data.linear(ranked.rows))
            accumulate(sums.profiles.reshape(n_codes, -1), ranked, shares, codes)
    sums.z += zero_sums.reshape(plan.folds, plan.types, 1)
    sums.squares += squares_of_zero[:, None]
    # Left as small pieces among the freed chunks, the sample would keep hundreds of megabytes from being given back.
    return Gathered(sums, np.concatenate(detected), np.concatenate(total), [Rows.concat(sampled)] if sampled else [])
