"""Sums of sparse entries by group of cells."""

import numpy as np

from sctop_core.compute.kernels import frozen, kernel
from sctop_core.compute.kernels.rank import Ranked
from sctop_core.compute.rows import Array, Rows


def accumulate(sums: Array, ranked: Ranked, weights: Array, groups: Array) -> None:
    """Adds each entry's weight to `sums[group of its cell, its gene]`. A cell of group -1 is passed over."""
    if sums.shape[1] != ranked.rows.n_genes or len(groups) != len(ranked.rows) or groups.max(initial=-1) >= len(sums):
        raise ValueError("the sums were made for other genes or groups")
    cells = np.argsort(groups, kind="stable")  # one group's sums then stay in the cache
    cells = cells[groups[cells] >= 0]
    indptr, indices = frozen(ranked.rows.indptr), frozen(ranked.rows.indices, np.uint32)
    _accumulate(indptr, indices, frozen(weights), cells, groups.astype(np.int64), sums)


@kernel
def _accumulate(indptr: Array, indices: Array, weights: Array, cells: Array, groups: Array, sums: Array) -> None:
    for cell in cells:
        genes, weight = indices[indptr[cell] : indptr[cell + 1]], weights[indptr[cell] : indptr[cell + 1]]
        target = sums[groups[cell]]
        for k in range(len(genes)):
            target[genes[k]] += weight[k]


def sum_by_group(rows: Rows, weights: Array, groups: Array, n_groups: int) -> Rows:
    """Like `accumulate` on checked rows, but the sums hold only the genes that a group has, in no order."""
    if len(groups) != len(rows) or groups.max(initial=-1) >= n_groups:
        raise ValueError("the groups were made for other cells")
    cells = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[cells], np.arange(n_groups + 1))
    entries = np.append(0, np.cumsum(np.diff(rows.indptr)[cells]))[starts]
    room = np.minimum(np.diff(entries), rows.n_genes).sum() + 1
    indptr, genes, sums = np.zeros(n_groups + 1, np.int64), np.empty(room, np.int32), np.empty(room)
    given = frozen(rows.indptr), frozen(rows.indices, np.uint32), frozen(weights)
    _sum_by_group(*given, cells, starts, np.zeros(rows.n_genes), indptr, genes, sums)
    return Rows(indptr, genes[: indptr[-1]], sums[: indptr[-1]], rows.n_genes, is_checked=True)


@kernel
def _sum_by_group(
    indptr: Array,
    indices: Array,
    weights: Array,
    cells: Array,
    starts: Array,
    totals: Array,
    ends: Array,
    found: Array,
    sums: Array,
) -> None:
    stored, is_found = 0, np.zeros(len(totals), np.uint8)
    for group in range(len(starts) - 1):
        for cell in cells[starts[group] : starts[group + 1]]:
            genes, weight = indices[indptr[cell] : indptr[cell + 1]], weights[indptr[cell] : indptr[cell + 1]]
            for k in range(len(genes)):
                found[stored] = genes[k]  # overwritten unless it is new, which needs no branch
                stored += 1 - is_found[genes[k]]
                is_found[genes[k]] = 1
                totals[genes[k]] += weight[k]
        ends[group + 1] = stored
        for k in range(ends[group], stored):
            sums[k], totals[found[k]], is_found[found[k]] = totals[found[k]], 0, 0
