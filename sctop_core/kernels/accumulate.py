"""Sums of sparse entries by group of cells."""

import numpy as np

from sctop_core.kernels import frozen, kernel
from sctop_core.kernels.rank import Ranked
from sctop_core.rows import Array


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
