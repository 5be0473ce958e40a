"""Groups entries by cell when a file stores them in another order, in linear time and flat memory.

Entries are gathered into runs, and each run is sorted by cell. A matrix of one run stays in memory. A larger one goes
run by run to a temporary file, and a block of cells is later put together from its stretch of each run.
"""

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from sctop_core.readers.matrices import Csr, Deferred, Dense, Matrix, blocks, split_rows
from sctop_core.rows import Array, Rows, check_indices

RUN_ENTRIES = 12_000_000
BLOCK_ENTRIES = 2_000_000
_SAMPLE_ENTRIES = 200_000
_BAND = 64  # a run's index has one offset for this many cells


class Entries(NamedTuple):
    cells: Array
    features: Array
    values: Array

    @classmethod
    def of(cls, rows: Rows, first_row: int = 0, *, transposed: bool = False) -> "Entries":
        """With `transposed`, the rows are features."""
        numbers = np.repeat(np.arange(first_row, first_row + len(rows), dtype=np.int32), np.diff(rows.indptr))
        return cls(rows.indices, numbers, rows.values) if transposed else cls(numbers, rows.indices, rows.values)


def by_cell(parts: list[Entries], shape: tuple[int, int]) -> Rows:
    """Empties `parts`, to free their memory early."""
    cells, features, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    parts.clear()
    check_indices(cells, shape[0])
    if (cells[1:] >= cells[:-1]).all():
        return Rows.of(np.searchsorted(cells, np.arange(shape[0] + 1, dtype=cells.dtype)), features, values, shape[1])
    from scipy.sparse import csc_array

    # Transposing a one-column matrix is a stable counting sort that keeps repeated entries.
    span = np.array([0, len(cells)], np.int32)
    order = csc_array((np.arange(len(cells), dtype=np.int32), cells, span), shape=(shape[0], 1)).tocsr()
    return Rows.of(order.indptr, features.take(order.data), values.take(order.data), shape[1])


def regrouped(shape: tuple[int, int], entries: Callable[[int], Iterable[Entries]]) -> Matrix:
    """`entries(n)` yields all entries in any order, about `n` at a time."""

    def load() -> Matrix:
        runs = _runs(entries(BLOCK_ENTRIES), shape)
        first = next(runs)
        return Csr.of(first) if len(first.values) < RUN_ENTRIES else _Spilled(chain([first], runs), shape)

    def sample() -> Rows:
        part = next(iter(entries(_SAMPLE_ENTRIES)), _no_entries())
        present, cells = np.unique(part.cells, return_inverse=True)
        order = np.argsort(cells, kind="stable")
        indptr = np.searchsorted(cells[order], np.arange(len(present) + 1))
        return Rows.of(indptr, part.features[order], part.values[order], shape[1])

    return Deferred(shape, load, sample)


def from_csc(indptr: Any, indices: Any, values: Any, shape: tuple[int, int]) -> Matrix:
    features = Csr(indptr, indices, values, shape[::-1])
    return regrouped(shape, lambda n: (Entries.of(rows, at, transposed=True) for at, rows in blocks(features, n)))


def from_chunked(array: Any, *, transposed: bool = False) -> Matrix:
    """A dense array on disk. Where its chunks span too many cells to hold as whole rows, it is read chunk by chunk."""
    dense = Dense(array, transposed=transposed)
    height, width = (array.chunks or (1, 1))[:: -1 if transposed else 1]
    if height * dense.shape[1] <= RUN_ENTRIES:
        return Dense(array, transposed=transposed, step=height)

    def tiles(entries: int) -> Iterator[Entries]:
        step = max(1, entries // (height * width)) * width
        for top, left in product(range(0, dense.shape[0], height), range(0, dense.shape[1], step)):
            tile = Entries.of(dense.block(slice(top, top + height), slice(left, left + step)), top)
            yield tile._replace(features=tile.features + left)

    return regrouped(dense.shape, tiles)


def _no_entries() -> Entries:
    return Entries(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))


def _runs(entries: Iterable[Entries], shape: tuple[int, int]) -> Iterator[Rows]:
    """All but the last have at least RUN_ENTRIES entries."""
    parts: list[Entries] = []
    for part in entries:
        parts.append(part)
        if sum(len(held.values) for held in parts) >= RUN_ENTRIES:
            yield by_cell(parts, shape)
    yield by_cell(parts or [_no_entries()], shape)


class _Spilled:
    def __init__(self, runs: Iterable[Rows], shape: tuple[int, int]) -> None:
        self.shape = shape
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the matrix
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._indptr = np.zeros(shape[0] + 1, np.int64)
        self._runs: list[tuple[np.dtype[Any], Array]] = []
        bands = np.minimum(np.arange(0, shape[0] + _BAND, _BAND), shape[0])
        for run in runs:
            record = np.dtype([("cell", np.int32), ("feature", np.int32), ("value", run.values.dtype)])
            records = np.empty(len(run.values), record)
            records["cell"], records["feature"], records["value"] = Entries.of(run)
            self._runs.append((record, self._file.tell() + run.indptr[bands] * record.itemsize))
            self._file.write(records.data)
            self._indptr += run.indptr

    def chunks(self, entries: int) -> list[tuple[int, int]]:
        return split_rows(self._indptr, entries)

    def rows(self, start: int, stop: int) -> Rows:
        first, last = start // _BAND, -(-stop // _BAND)
        parts = []
        for record, offsets in self._runs:
            with self._lock:
                self._file.seek(offsets[first])
                records = np.frombuffer(self._file.read(offsets[last] - offsets[first]), record)
            parts.append(Entries(records["cell"] - first * _BAND, records["feature"], records["value"]))
        return by_cell(parts, ((last - first) * _BAND, self.shape[1])).slice(start % _BAND, stop - first * _BAND)

    def sample(self) -> Rows:
        return self.rows(0, min(_BAND, self.shape[0]))
