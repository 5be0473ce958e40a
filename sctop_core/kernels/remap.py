"""`Rows.map_genes` in one compiled pass. That stays in NumPy for the client, which has no Numba."""

import numpy as np

from sctop_core.kernels import frozen, kernel
from sctop_core.rows import Array, Rows, check_indices


def map_genes(rows: Rows, targets: Array, n_genes: int) -> Rows:
    if len(targets) != rows.n_genes:
        raise ValueError("the targets were made for another gene list")
    check_indices(rows.indices, rows.n_genes)
    indptr, indices, values = np.zeros_like(rows.indptr), np.empty_like(rows.indices), np.empty_like(rows.values)
    given = frozen(rows.indptr), frozen(rows.indices, np.uint32), frozen(rows.values)
    _map_genes(*given, frozen(targets.astype(np.int32, copy=False)), indptr, indices, values)
    return Rows(indptr, indices[: indptr[-1]], values[: indptr[-1]], n_genes)


@kernel
def _map_genes(
    indptr: Array, indices: Array, values: Array, targets: Array, new_indptr: Array, moved: Array, kept: Array
) -> None:
    size = np.uint64(0)
    for row in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            target = targets[indices[entry]]
            moved[size], kept[size] = target, values[entry]  # overwritten if dropped, which needs no branch
            size += np.uint64(target >= 0)
        new_indptr[row + 1] = size
