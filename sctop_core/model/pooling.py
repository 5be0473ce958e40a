"""The two ways to make one sample of many cells: a type's column of its atlas cells, or a cluster of a query's."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from sctop_core.compute.kernels.rank import Ranked, rank
from sctop_core.compute.rows import Array, Rows
from sctop_core.model.sums import Sums


class Pooling(Protocol):
    def columns(self, sums: Sums, types: Array) -> Array:
        """The z of each of `types`, as genes x types."""

    def entry_weights(self, ranked: Ranked, linear: Callable[[Rows], Rows]) -> Array:
        """What each stored entry adds to its group. `linear` takes back any log."""

    def samples(self, totals: Rows, zero_sums: Array, sizes: Array) -> Ranked:
        """Each group, from its summed entries, its cells' summed z of zero, and their number."""


class MeanOfZ:
    """Ranks each cell, and averages."""

    def columns(self, sums: Sums, types: Array) -> Array:
        return (sums.z[types] / sums.cells[types, None]).T

    def entry_weights(self, ranked: Ranked, linear: Callable[[Rows], Rows]) -> Array:
        return ranked.z_above_zero

    def samples(self, totals: Rows, zero_sums: Array, sizes: Array) -> Ranked:
        lengths, unknown = np.diff(totals.indptr), np.full(len(totals), np.nan)
        above_zero, z_of_zero = totals.values / np.repeat(sizes, lengths), zero_sums / sizes
        for group in np.flatnonzero(lengths == totals.n_genes):  # it has every gene, so its lowest stands for zero
            own = above_zero[totals.indptr[group] : totals.indptr[group + 1]]
            z_of_zero[group] += own.min()
            own -= own.min()
        return Ranked(totals, above_zero.astype(np.float32), z_of_zero, lengths, unknown, unknown, thinned=lengths < 0)


class ZOfMean:
    """Averages the cells' library-normalised profiles, and ranks that."""

    def columns(self, sums: Sums, types: Array) -> Array:
        return z_of_profiles(sums.profiles[types]).T

    def entry_weights(self, ranked: Ranked, linear: Callable[[Rows], Rows]) -> Array:
        return library_normalised(linear(ranked.rows))

    def samples(self, totals: Rows, zero_sums: Array, sizes: Array) -> Ranked:
        return rank(totals)


def z_of_profiles(profiles: Array) -> Array:
    return rank(Rows.from_dense(profiles)).dense()


def library_normalised(rows: Rows) -> Array:
    """Shares of the cell's total, in whole units of 2**-44.

    Whole numbers add exactly (short of sums so large that they never tie), so the ties of a pooled profile
    do not depend on the order of summing or on taking a fold away.
    """
    cell_of = np.repeat(np.arange(len(rows)), np.diff(rows.indptr))
    totals = np.bincount(cell_of, rows.values, len(rows))
    return np.ceil(rows.values * np.ceil(2.0**44 / np.where(totals > 0, totals, 1))[cell_of])
