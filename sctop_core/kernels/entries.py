"""Makes a block's entries safe for unchecked loops: every index in range, and no gene twice in a cell."""

import numpy as np

from sctop_core.kernels import frozen, kernel
from sctop_core.rows import Array, Rows, check_indices


def checked(rows: Rows) -> Rows:
    indptr, indices = frozen(rows.indptr), frozen(rows.indices, np.uint32)
    if _is_clean(indptr, indices, rows.n_genes):
        return rows
    check_indices(rows.indices, rows.n_genes)
    return Rows(*_sum_repeats(indptr, indices, frozen(rows.values), rows.n_genes), rows.n_genes)


@kernel
def _is_clean(indptr: Array, indices: Array, n_genes: int) -> bool:
    seen_in = np.full(n_genes, -1, np.int32)
    for row in range(len(indptr) - 1):
        genes = indices[indptr[row] : indptr[row + 1]]
        disordered = False
        for k in range(len(genes) - 1):  # no early exit, so that it vectorises
            disordered |= genes[k] >= genes[k + 1]
        if disordered:
            for gene in genes:
                if gene >= n_genes or seen_in[gene] == row:
                    return False
                seen_in[gene] = row
        elif len(genes) and genes[-1] >= n_genes:
            return False
    return True


@kernel
def _sum_repeats(indptr: Array, indices: Array, values: Array, n_genes: int) -> tuple[Array, Array, Array]:
    new_indptr = np.zeros(len(indptr), np.int64)
    new_indices = np.empty(len(indices), np.int32)
    new_values = np.empty(len(values), values.dtype)
    stored_at = np.full(n_genes, -1, np.int64)
    size = 0
    for row in range(len(indptr) - 1):
        for k in range(indptr[row], indptr[row + 1]):
            gene = indices[k]
            if stored_at[gene] >= new_indptr[row]:
                new_values[stored_at[gene]] += values[k]
            else:
                stored_at[gene], new_indices[size], new_values[size] = size, gene, values[k]
                size += 1
        new_indptr[row + 1] = size
    return new_indptr, new_indices[:size], new_values[:size]
