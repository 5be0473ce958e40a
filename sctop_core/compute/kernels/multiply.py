"""The product of sparse z with a dense genes x columns matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sctop_core.compute.kernels import frozen, kernel
from sctop_core.compute.kernels.rank import Ranked
from sctop_core.compute.rows import Array, Rows

_WIDTH = 16  # float32 values in a cache line
_LINE_BYTES = 4 * _WIDTH
_MOST_LINES = 8  # whose running sums fit in registers
_SUMS_IN_FLIGHT = 4  # so that no addition waits for the one before
# Few genes are detected often, so a core's own cache holds those of a slab this large. A larger one goes in stretches.
_CACHED_BYTES = 2**22
_STRETCH_BYTES = 3 * 2**19


@dataclass(frozen=True)
class GeneTable:
    """A genes x columns matrix in slabs of up to 128 columns. A gene's part of a slab is whole cache lines."""

    slabs: Array  # slabs x genes x columns, float32
    column_sums: Array

    @classmethod
    def of(cls, matrix: Array, positions: Array, n_genes: int) -> Self:
        """Puts the matrix's rows at `positions` among `n_genes`. The other genes count for nothing."""
        n_slabs = -(-matrix.shape[1] // (_MOST_LINES * _WIDTH))
        width = -(-matrix.shape[1] // (n_slabs * _WIDTH)) * _WIDTH
        memory = np.zeros(n_slabs * n_genes * width + _WIDTH, np.float32)
        aligned = -memory.ctypes.data % _LINE_BYTES // 4
        slabs = memory[aligned : aligned - _WIDTH].reshape(n_slabs, n_genes, width)
        for index, slab in enumerate(slabs):
            columns = matrix[:, index * width : (index + 1) * width]
            slab[positions, : columns.shape[1]] = columns
        return cls(slabs, matrix.sum(axis=0, dtype=np.float64))

    def times_entries(self, ranked: Ranked, weights: Array, cells: Array) -> Array:
        """For each of `cells`, the sum of its genes' rows, each times its entry's float32 weight."""
        return self._times(ranked.rows, weights, cells)

    def times_dense(self, matrix: Array) -> Array:
        """Unlike BLAS, this starts no threads beside ours, and gives a row the same result in any company."""
        n_rows, width = matrix.shape
        values, indices = np.ascontiguousarray(matrix).reshape(-1), np.tile(np.arange(width, dtype=np.int32), n_rows)
        return self._times(Rows(np.arange(n_rows + 1) * width, indices, values, width), values, np.arange(n_rows))

    def _times(self, rows: Rows, weights: Array, cells: Array) -> Array:
        if rows.n_genes != self.slabs.shape[1]:
            raise ValueError("the table was made for another gene list")
        n_slabs, _, width = self.slabs.shape
        products = np.zeros((len(cells), n_slabs, width), np.float32)
        indptr, indices = frozen(rows.indptr), frozen(rows.indices, np.uint32)
        stretches = size // _STRETCH_BYTES if (size := self.slabs[0].nbytes) > _CACHED_BYTES else 1
        _multiply(indptr, indices, frozen(weights), frozen(cells), frozen(self.slabs), stretches, products)
        return products.reshape(len(cells), n_slabs * width)[:, : len(self.column_sums)]


@kernel
def _multiply(
    indptr: Array, indices: Array, weights: Array, cells: Array, slabs: Array, stretches: int, products: Array
) -> None:
    """The same stretch of each cell's entries has about the same genes, whose rows thus stay in the cache."""
    for index in range(len(slabs)):
        for stretch in range(stretches):
            for place, cell in enumerate(cells):
                start, size = indptr[cell], indptr[cell + 1] - indptr[cell]
                first, stop = start + size * stretch // stretches, start + size * (stretch + 1) // stretches
                _add_rows(products[place, index], slabs[index], indices[first:stop], weights[first:stop])


# Numba will not keep a wide running sum in registers by itself, so that loop is written in LLVM's portable vectors. It
# stays in this file because Numba's cache watches only the file of the function that it compiled.
@intrinsic  # type: ignore[untyped-decorator]
def _add_rows(typing: Any, total: Any, slab: Any, genes: Any, weights: Any) -> Any:
    """`total += weights @ slab[genes]`, with a loop for each width that a slab can have."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pairs = zip(signature.args, arguments, strict=True)
        arrays = [context.make_array(kind)(context, builder, value) for kind, value in pairs]
        width, count = arrays[0].nitems, arrays[-1].nitems
        for lines in range(1, _MOST_LINES + 1):
            with builder.if_then(builder.icmp_unsigned("==", width, width.type(lines * _WIDTH))):
                _write_loop(builder, lines, count, *(array.data for array in arrays))

    return types.void(total, slab, genes, weights), generate


def _write_loop(builder: Any, lines: int, count: Any, total: Any, slab: Any, genes: Any, weights: Any) -> None:
    vector, lane, number = ir.VectorType(ir.FloatType(), _WIDTH), ir.IntType(32), count.type
    signature = ir.FunctionType(vector, [vector] * 3)
    multiply_add = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fmuladd.v{_WIDTH}f32")

    def lines_of(array: Any, row: Any) -> list[Any]:
        first = builder.gep(builder.bitcast(array, vector.as_pointer()), [builder.mul(row, number(lines))])
        return [builder.gep(first, [number(line)]) for line in range(lines)]

    def add_entry(entry: Any, running: list[Any]) -> None:
        gene, weight = (builder.load(builder.gep(array, [entry])) for array in (genes, weights))
        first = builder.insert_element(vector(None), weight, lane(0))
        spread = builder.shuffle_vector(first, first, ir.VectorType(lane, _WIDTH)(None))
        for line, held in zip(lines_of(slab, builder.zext(gene, number)), running, strict=True):
            builder.store(builder.call(multiply_add, [spread, builder.load(line, align=4), builder.load(held)]), held)

    turns = -(-_SUMS_IN_FLIGHT // lines)
    sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in range(lines)] for _ in range(turns)]
    rounds = builder.udiv(count, number(turns))
    with cgutils.for_range(builder, rounds) as loop:
        for turn, running in enumerate(sums):
            add_entry(builder.add(builder.mul(loop.index, number(turns)), number(turn)), running)
    with cgutils.for_range(builder, count, start=builder.mul(rounds, number(turns))) as loop:
        add_entry(loop.index, sums[0])
    for running in sums:
        for line, held in zip(lines_of(total, number(0)), running, strict=True):
            builder.store(builder.fadd(builder.load(line, align=4), builder.load(held)), line, align=4)
