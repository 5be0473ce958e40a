"""Cuts ranked cells to a few genes, so that later products run on few entries and a table that stays in the cache."""

from dataclasses import replace

import numpy as np

from sctop_core.compute.kernels import frozen, kernel
from sctop_core.compute.kernels.rank import Ranked
from sctop_core.compute.rows import Array, Rows


def select(ranked: Ranked, cells: Array, places: Array, n_genes: int) -> Ranked:
    """`places` has each gene's int32 position among the `n_genes` that are kept, or -1. Only z is carried over."""
    rows = ranked.rows
    if len(places) != rows.n_genes or places.max(initial=-1) >= n_genes:
        raise ValueError("the places were made for another gene list")
    room = int((rows.indptr[cells + 1] - rows.indptr[cells]).sum()) + 1
    indptr, indices, z = np.zeros(len(cells) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    given = frozen(rows.indptr), frozen(rows.indices, np.uint32), frozen(ranked.z_above_zero)
    _select(*given, frozen(cells), frozen(places), indptr, indices, z)
    indices, z = indices[: indptr[-1]], z[: indptr[-1]]
    return replace(ranked, rows=Rows(indptr, indices, z, n_genes), z_above_zero=z, z_of_zero=ranked.z_of_zero[cells])


def squares_on(ranked: Ranked, weights: Array) -> Array:
    """For each cell, the sum of its squared z above zero, each times its gene's float32 weight."""
    if len(weights) != ranked.rows.n_genes:
        raise ValueError("the weights were made for another gene list")
    indptr, indices = frozen(ranked.rows.indptr), frozen(ranked.rows.indices, np.uint32)
    return _squares(indptr, indices, frozen(ranked.z_above_zero), frozen(weights))


@kernel
def _select(
    indptr: Array, indices: Array, z: Array, cells: Array, places: Array, ends: Array, genes: Array, kept: Array
) -> None:
    end = np.uint64(0)
    for place, cell in enumerate(cells):
        own_genes, own_z = indices[indptr[cell] : indptr[cell + 1]], z[indptr[cell] : indptr[cell + 1]]
        for k in range(len(own_genes)):
            gene = places[own_genes[k]]
            genes[end], kept[end] = gene, own_z[k]  # overwritten if it is not kept, which needs no branch
            end += np.uint64(gene >= 0)
        ends[place + 1] = end


@kernel
def _squares(indptr: Array, indices: Array, z: Array, weights: Array) -> Array:
    sums = np.zeros(len(indptr) - 1, np.float32)
    for cell in range(len(sums)):
        genes, own = indices[indptr[cell] : indptr[cell + 1]], z[indptr[cell] : indptr[cell + 1]]
        a = b = np.float32(0)  # two sums, so that no step waits for the one before
        for step in range(len(genes) // 2):
            k = 2 * step
            a += own[k] * own[k] * weights[genes[k]]
            b += own[k + 1] * own[k + 1] * weights[genes[k + 1]]
        if len(genes) % 2:
            a += own[-1] * own[-1] * weights[genes[-1]]
        sums[cell] = a + b
    return sums
