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
    ends_at = np.zeros(n_genes, np.uint32)  # just past each gene's last entry; unsigned, to spare the sign checks
    size, one = np.uint64(0), np.uint64(1)
    for row in range(len(indptr) - 1):
        row_start = size
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene = indices[k]
            if ends_at[gene] > row_start:
                new_values[ends_at[gene] - one] += values[k]
            else:
                new_indices[size], new_values[size] = gene, values[k]
                size += one
                ends_at[gene] = size
        new_indptr[row + 1] = size
    return new_indptr, new_indices[:size], new_values[:size]
