"""Adds up the rows of one gene in normalised or logged data, so that they rank as the summed counts would."""

from dataclasses import replace

import numpy as np

from sctop_core.readers.scales import Scale
from sctop_core.rows import Array, Rows

_ROUNDING = 4e-6  # relative; a few steps of float32


def sum_repeats(rows: Rows, is_repeated: Array, scale: Scale) -> Rows:
    """Puts each sum into the first of its entries, and zeros into the others."""
    entries = np.flatnonzero(is_repeated[rows.indices])
    cells = np.searchsorted(rows.indptr, entries, side="right") - 1
    keys = cells * rows.n_genes + rows.indices[entries]
    _, first, group, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    meets = sizes > 1
    if not meets.any() or (rows.values[entries] < 0).any():  # a sum would hide what the ranking has to refuse
        return rows
    sums = scale.from_linear(np.bincount(group, scale.to_linear(rows.values[entries])))[meets]
    values = rows.values.copy()
    values[entries[meets[group]]] = 0
    homes, home_cells = entries[first[meets]], cells[first[meets]]
    starts = np.flatnonzero(np.diff(home_cells, prepend=-1))
    for cell, own_homes, own_sums in zip(
        home_cells[starts], np.split(homes, starts[1:]), np.split(sums, starts[1:]), strict=True
    ):
        values[own_homes] = _snap(own_sums, rows.values[rows.indptr[cell] : rows.indptr[cell + 1]])
    return replace(rows, values=values)


def _snap(sums: Array, cell_values: Array) -> Array:
    """One count plus two must tie with another gene's three, which rounding alone would not give."""
    levels = np.sort(cell_values)
    nearest = levels[np.minimum(np.searchsorted(levels, sums * (1 - _ROUNDING)), len(levels) - 1)]
    return np.where(np.abs(nearest - sums) <= _ROUNDING * sums, nearest, sums)
