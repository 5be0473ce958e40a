"""The product of sparse z with a dense genes x columns matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

from sctop_core.kernels import frozen, kernel
from sctop_core.kernels.rank import Ranked
from sctop_core.rows import Array

_WIDTH = 16  # float32 values in a cache line
_LINE_BYTES = 4 * _WIDTH
_MOST_LINES = 8  # whose running sums fit in registers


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
        if ranked.rows.n_genes != self.slabs.shape[1]:
            raise ValueError("the table was made for another gene list")
        n_slabs, _, width = self.slabs.shape
        products = np.empty((len(cells), n_slabs * width), np.float32)
        indptr, indices = frozen(ranked.rows.indptr), frozen(ranked.rows.indices, np.uint32)
        multiply = _multiply_narrow if width == _WIDTH else _multiply_wide
        multiply(indptr, indices, frozen(weights), frozen(cells), frozen(self.slabs), products)
        return products[:, : len(self.column_sums)]


# Numba will not keep a 16-wide running sum in registers by itself, so it is given LLVM's portable vector type. These
# stay in this file because Numba's cache watches only the file of the function that it compiled.
_VECTOR = ir.VectorType(ir.FloatType(), _WIDTH)


class _Line(types.Type):  # type: ignore[misc]
    pass


_line = _Line("sctop_line")
register_model(_Line)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _line_pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


@intrinsic  # type: ignore[untyped-decorator]
def _zero(typing: Any) -> Any:
    return _line(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic  # type: ignore[untyped-decorator]
def _add_line(typing: Any, total: Any, weight: Any, array: Any, index: Any) -> Any:
    """`total + weight * (line number index of array)`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        line = builder.load(_line_pointer(context, builder, array, *arguments[2:]), align=4)
        first = builder.insert_element(ir.Constant(_VECTOR, None), arguments[1], ir.IntType(32)(0))
        weights = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), _WIDTH), None))
        multiply_add = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        function = get_or_insert_function(builder.module, multiply_add, f"llvm.fmuladd.v{_WIDTH}f32")
        return builder.call(function, [weights, line, arguments[0]])

    return _line(_line, types.float32, array, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _store_sum(typing: Any, array: Any, index: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        total = builder.fadd(builder.fadd(*arguments[2:4]), builder.fadd(*arguments[4:]))
        builder.store(total, _line_pointer(context, builder, array, *arguments[:2]), align=4)

    return types.void(array, types.uint64, _line, _line, _line, _line), generate


@kernel
def _multiply_narrow(
    indptr: Array, indices: Array, weights: Array, cells: Array, slabs: Array, products: Array
) -> None:
    for place, cell in enumerate(cells):
        genes, weight = indices[indptr[cell] : indptr[cell + 1]], weights[indptr[cell] : indptr[cell + 1]]
        a = b = c = d = _zero()  # four sums, so that no step waits for the one before
        fours = len(genes) // 4
        for step in range(fours):
            k = 4 * step
            a = _add_line(a, weight[k], slabs, genes[k])
            b = _add_line(b, weight[k + 1], slabs, genes[k + 1])
            c = _add_line(c, weight[k + 2], slabs, genes[k + 2])
            d = _add_line(d, weight[k + 3], slabs, genes[k + 3])
        for k in range(4 * fours, len(genes)):
            a = _add_line(a, weight[k], slabs, genes[k])
        _store_sum(products, place, a, b, c, d)


@kernel
def _multiply_wide(indptr: Array, indices: Array, weights: Array, cells: Array, slabs: Array, products: Array) -> None:
    """Always takes eight lines of a gene. With fewer, the last is taken again, which costs less than a branch."""
    lines, zero = slabs.shape[2] // _WIDTH, _zero()
    last = lines - 1
    for index in range(len(slabs)):  # outermost, so that one slab stays in the cache for all the cells
        slab = slabs[index]
        for place, cell in enumerate(cells):
            genes, weight = indices[indptr[cell] : indptr[cell + 1]], weights[indptr[cell] : indptr[cell + 1]]
            a = b = c = d = e = f = g = h = zero
            for k in range(len(genes)):
                first, w = genes[k] * lines, weight[k]
                a, b = _add_line(a, w, slab, first), _add_line(b, w, slab, first + min(1, last))
                c, d = _add_line(c, w, slab, first + min(2, last)), _add_line(d, w, slab, first + min(3, last))
                e, f = _add_line(e, w, slab, first + min(4, last)), _add_line(f, w, slab, first + min(5, last))
                g, h = _add_line(g, w, slab, first + min(6, last)), _add_line(h, w, slab, first + last)
            for line in range(lines):
                total = (a, b, c, d, e, f, g, h)[line]
                _store_sum(products, (place * len(slabs) + index) * lines + line, total, zero, zero, zero)
