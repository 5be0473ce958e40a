"""Moves a block's entries to their genes, and makes them safe for unchecked loops: in range, and no gene twice."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sctop_core.compute.kernels import frozen, kernel
from sctop_core.compute.rows import Array, Rows, check_indices

_ROUNDING = 4e-6  # relative; a few steps of float32


@dataclass(frozen=True)
class GeneMap:
    """Moves each column to a gene, or drops it. Values that meet are added as their counts would be."""

    codes: Array  # a column's gene, or -1; for a gene that several entries can reach, -2 - gene
    n_genes: int
    log_base: float = 0  # the natural log of the base, for logged values
    rounding: float = 0

    @classmethod
    def of(cls, targets: Array, n_genes: int, base: float | None = None, *, exact: bool = True) -> Self:
        """`targets` has -1 for a column to drop. Counts are `exact`, and normalised values are not."""
        is_shared = np.append(np.bincount(targets[targets >= 0], minlength=n_genes) > 1, False)
        codes = np.where(is_shared[targets], -2 - targets, targets).astype(np.int32)
        return cls(frozen(codes), n_genes, math.log(base or 1), 0 if exact else _ROUNDING)

    def __call__(self, rows: Rows) -> Rows:
        if len(self.codes) != rows.n_genes:
            raise ValueError("the map was made for another gene list")
        return _moved(checked(rows), self)


def checked(rows: Rows) -> Rows:
    if rows.is_checked or _is_clean(frozen(rows.indptr), frozen(rows.indices, np.uint32), rows.n_genes):
        return replace(rows, is_checked=True)
    check_indices(rows.indices, rows.n_genes)
    return _moved(rows, GeneMap(-2 - np.arange(rows.n_genes, dtype=np.int32), rows.n_genes))


def _moved(rows: Rows, by: GeneMap) -> Rows:
    indptr, indices, values = np.zeros_like(rows.indptr), np.empty_like(rows.indices), np.empty_like(rows.values)
    given = frozen(rows.indptr), frozen(rows.indices, np.uint32), frozen(rows.values)
    _move(*given, frozen(by.codes), by.n_genes, float(by.log_base), float(by.rounding), indptr, indices, values)
    return Rows(indptr, indices[: indptr[-1]], values[: indptr[-1]], by.n_genes, is_checked=True)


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
def _move(
    indptr: Array,
    indices: Array,
    values: Array,
    codes: Array,
    n_genes: int,
    log_base: float,
    rounding: float,
    new_indptr: Array,
    new_indices: Array,
    new_values: Array,
) -> None:
    ends_at = np.zeros(n_genes, np.uint64)  # just past a shared gene's last entry; unsigned, to spare the sign checks
    size, one = np.uint64(0), np.uint64(1)
    for row in range(len(indptr) - 1):
        row_start = size
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene = codes[indices[entry]]
            if gene < -1:
                gene = -2 - gene
                if ends_at[gene] > row_start:
                    total = _sum(new_values[ends_at[gene] - one], values[entry], log_base)
                    if rounding:
                        total = _snapped(total, values, indptr[row], indptr[row + 1], rounding)
                    new_values[ends_at[gene] - one] = total
                    continue
                ends_at[gene] = size + one
            new_indices[size], new_values[size] = gene, values[entry]  # overwritten if dropped, which needs no branch
            size += np.uint64(gene >= 0)
        new_indptr[row + 1] = size


@kernel
def _sum(a: float, b: float, log_base: float) -> float:
    if a < 0 or b < 0:  # a sum would hide what the ranking has to refuse
        return np.float64(a if a < 0 else b)
    if log_base:
        return math.log1p(math.expm1(a * log_base) + math.expm1(b * log_base)) / log_base
    return np.float64(a) + b


@kernel
def _snapped(total: float, values: Array, start: int, stop: int, rounding: float) -> float:
    """One count plus two must tie with another gene's three, which rounding alone would not give."""
    for entry in range(start, stop):
        if abs(values[entry] - total) <= rounding * total < np.inf:
            return np.float64(values[entry])
    return total
