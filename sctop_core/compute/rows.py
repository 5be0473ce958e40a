"""A block of cells in compressed sparse rows: what readers produce and kernels consume."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sctop_core.errors import ReadError

Array = NDArray[Any]


@dataclass(frozen=True)
class Rows:
    """Stored zeros, unsorted indices and repeated entries are allowed. Make one with `of` or a `from_` method."""

    indptr: Array  # int64, from 0
    indices: Array  # int32
    values: Array  # float32 or float64
    n_genes: int
    is_checked: bool = False  # the kernels have found every index in range, and no gene twice in a cell

    @classmethod
    def of(cls, indptr: Array, indices: Array, values: Array, n_genes: int) -> Self:
        """Takes arrays of any numeric type, without a copy where the kernels can use them as they are."""
        if indptr.dtype.kind not in "iu" or indices.dtype.kind not in "iu" or values.dtype.kind not in "biuf":
            raise ReadError("The sparse matrix needs whole-number indices and real values. Export it again.")
        indptr = np.ascontiguousarray(indptr, np.int64)
        spans_entries = indptr.ndim == 1 and indptr.size and indptr[0] == 0 and indices.shape == (indptr[-1],)
        if not spans_entries or values.shape != indices.shape or (indptr[1:] < indptr[:-1]).any():
            raise ReadError("The sparse matrix's row pointers do not fit its entries: it is damaged. Export it again.")
        if not np.can_cast(indices.dtype, np.int32):
            check_indices(indices, n_genes)  # narrowing could wrap a bad index into range
        return cls(indptr, np.ascontiguousarray(indices, np.int32), _as_exact_floats(values), int(n_genes))

    @classmethod
    def from_csr(cls, matrix: Any) -> Self:
        return cls.of(matrix.indptr, matrix.indices, matrix.data, matrix.shape[1])

    @classmethod
    def from_dense(cls, matrix: Array) -> Self:
        """Takes cells x genes."""
        n_cells, n_genes = matrix.shape
        flat = np.ascontiguousarray(matrix).reshape(-1)
        positions = np.flatnonzero(flat != 0)
        starts = np.arange(n_cells + 1) * n_genes
        indptr = np.searchsorted(positions, starts)
        indices = positions - np.repeat(starts[:-1], np.diff(indptr))
        return cls.of(indptr, indices.astype(np.int32), flat[positions], n_genes)

    @classmethod
    def concat(cls, blocks: Sequence[Self]) -> Self:
        lengths = np.concatenate([[0], *(np.diff(block.indptr) for block in blocks)])
        indices = np.concatenate([block.indices for block in blocks])
        values = np.concatenate([block.values for block in blocks])
        return cls(np.cumsum(lengths), indices, values, blocks[0].n_genes)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def slice(self, start: int, stop: int) -> Self:
        first, last = self.indptr[start], self.indptr[stop]
        indptr = self.indptr[start : stop + 1] - first
        return type(self)(indptr, self.indices[first:last], self.values[first:last], self.n_genes)

    def take(self, positions: Array) -> Self:
        starts, stops = self.indptr[positions], self.indptr[positions + 1]
        # Far quicker than an index for each entry.
        spans = [slice(0), *map(slice, starts.tolist(), stops.tolist(), strict=True)]
        indices, values = (np.concatenate([part[span] for span in spans]) for part in (self.indices, self.values))
        return type(self)(np.concatenate([[0], np.cumsum(stops - starts)]), indices, values, self.n_genes)

    def to_csr(self) -> Any:
        """A SciPy matrix that shares this block's memory."""
        from scipy.sparse import csr_array

        check_indices(self.indices, self.n_genes)  # SciPy's own loops trust them
        return csr_array((self.values, self.indices, self.indptr), shape=(len(self), self.n_genes))


def check_indices(indices: Array, size: int) -> None:
    unsigned = indices.view(indices.dtype.str.replace("i", "u")) if indices.itemsize >= 4 else indices.astype(np.uint32)
    if indices.size and unsigned.max() >= size:  # a negative index turns into a huge one
        raise ReadError(
            f"The sparse matrix has indices out of range: they run from {indices.min()} to {indices.max()}, "
            f"but only 0 to {size - 1} exist. It is damaged. Export it again."
        )


def _as_exact_floats(values: Array) -> Array:
    """Rounding to float32 would merge ranks, so it is used only where it holds every value."""
    small_integers = values.dtype.kind in "iu" and values.max(initial=0) <= 2**24
    fits = small_integers or np.can_cast(values.dtype, np.float32)
    return np.ascontiguousarray(values, np.float32 if fits else np.float64)
