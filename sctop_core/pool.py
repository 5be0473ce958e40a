"""One pass that sums cells by group. Types, folds and ANOVA all come from these sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sctop_core.cells import Batch, Cells
from sctop_core.kernels.accumulate import accumulate
from sctop_core.kernels.rank import rank
from sctop_core.methods import Method
from sctop_core.parallel import Runner
from sctop_core.rows import Array, Rows

_SUMS_IN_FLIGHT_BYTES = 300_000_000
_CELLS_PER_SUM = 100  # a task should add at least about this many cells to each of its sums, or merging dominates
# More rounds of tasks show progress in finer steps, but each task's sums have to be merged, and from afar sent too.
_MOST_ROUNDS, _MOST_REMOTE_ROUNDS = 25, 2


@dataclass(frozen=True)
class Plan:
    """What to sum. A cell's code is `fold * groups + group`, and `folds` of the folds are summed from `first_fold`."""

    groups: int
    genes: int
    folds: int = 1
    profiles: bool = False  # library-normalised values as well as z
    squares: bool = False
    first_fold: int = 0


@dataclass
class Sums:
    """Leading axes are folds x groups, or just groups for one fold or all. What the plan left out has no genes."""

    cells: Array
    z: Array
    profiles: Array
    squares: Array  # of z, over all groups

    @classmethod
    def zeros(cls, plan: Plan) -> Sums:
        shape = (plan.folds, plan.groups)
        z, profiles = np.zeros((*shape, plan.genes)), np.zeros((*shape, plan.genes * plan.profiles))
        return cls(np.zeros(shape, np.int64), z, profiles, np.zeros((plan.folds, plan.genes * plan.squares)))

    def add(self, other: Sums) -> None:
        for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            mine += theirs

    def of_fold(self, fold: int) -> Sums:
        return Sums(*(part[fold] for part in vars(self).values()))

    def without(self, other: Sums) -> Sums:
        return Sums(*map(np.subtract, vars(self).values(), vars(other).values(), strict=True))

    def explained_squares(self) -> Array:
        """The part of each gene's sum of squares that the groups' means account for."""
        return np.einsum("tg,tg,t->g", self.z, self.z, 1 / self.cells.clip(1))

    def within_variance(self) -> Array:
        """Of each gene's z about its group's mean, pooled over the groups."""
        freedom = max(self.cells.sum() - np.count_nonzero(self.cells), 1)
        return np.maximum(self.squares - self.explained_squares(), 0) / freedom

    def pooled(self, method: Method, groups: Array) -> Array:
        """The z of each of `groups`, as groups x genes."""
        if not method.pools_profiles:
            return self.z[groups] / self.cells[groups, None]
        return z_of_profiles(self.profiles[groups])


def z_of_profiles(profiles: Array) -> Array:
    return rank(Rows.from_dense(profiles)).dense()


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
    sums_bytes = 8 * plan.folds * plan.groups * plan.genes * (1 + plan.profiles)
    most_ahead = max(1, _SUMS_IN_FLIGHT_BYTES // sums_bytes)
    return runner.reduce(partial(_gather_batch, plan), batches, Gathered.add, most_ahead)


def _batches(cells: Cells, codes: Array, plan: Plan, runner: Runner) -> list[Batch]:
    tasks = max(1, len(codes) // (_CELLS_PER_SUM * plan.folds * plan.groups))
    rounds = min(-(-tasks // runner.slots), _MOST_ROUNDS if runner.executor is None else _MOST_REMOTE_ROUNDS)
    # Whole rounds, so that no thread idles in the last one.
    return cells.batches(max(runner.chunks_per_task, -(-len(cells.data.chunks()) // (rounds * runner.slots))), codes)


def _gather_batch(plan: Plan, batch: Batch) -> Gathered:
    sums, n_codes = Sums.zeros(plan), plan.folds * plan.groups
    floors, square_floors = np.zeros(n_codes), np.zeros(plan.folds)
    detected, total, sampled = [], [], []
    for (start, _), (ranked, given) in zip(batch.parts, batch, strict=True):
        if (wanted := batch.cells.sampled) is not None:
            first, last = np.searchsorted(wanted, [start, start + len(given)])
            sampled.append(batch.cells.data.linear(ranked.rows.take(wanted[first:last] - start)))
        detected.append(ranked.detected[given >= 0])
        total.append(ranked.total[given >= 0])
        codes = given - plan.first_fold * plan.groups
        codes = np.where((ranked.detected > 0) & (codes >= 0) & (codes < n_codes), codes, -1)
        used = codes >= 0
        sums.cells += np.bincount(codes[used], minlength=n_codes).reshape(sums.cells.shape)
        floors += np.bincount(codes[used], ranked.floor[used], n_codes)
        accumulate(sums.z.reshape(n_codes, -1), ranked, ranked.lift, codes)
        if plan.squares:
            folds = codes // plan.groups
            square_floors += np.bincount(folds[used], ranked.floor[used] ** 2, plan.folds)
            accumulate(sums.squares, ranked, ranked.lift_of_square(), folds)
        if plan.profiles:
            shares = library_normalised(batch.cells.data.linear(ranked.rows))
            accumulate(sums.profiles.reshape(n_codes, -1), ranked, shares, codes)
    sums.z += floors.reshape(plan.folds, plan.groups, 1)
    sums.squares += square_floors[:, None]
    # Left as small pieces among the freed chunks, the sample would keep hundreds of megabytes from being given back.
    return Gathered(sums, np.concatenate(detected), np.concatenate(total), [Rows.concat(sampled)] if sampled else [])


def library_normalised(rows: Rows) -> Array:
    """Shares of the cell's total, in whole units of 2**-44.

    Whole numbers add exactly (short of sums so large that they never tie), so the ties of a pooled profile
    do not depend on the order of summing or on taking a fold away.
    """
    cell_of = np.repeat(np.arange(len(rows)), np.diff(rows.indptr))
    totals = np.bincount(cell_of, rows.values, len(rows))
    return np.ceil(rows.values * np.ceil(2.0**44 / np.where(totals > 0, totals, 1))[cell_of])
