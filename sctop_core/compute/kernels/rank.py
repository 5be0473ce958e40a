"""Rank z-scores, kept sparse: a gene's z is its cell's `z_of_zero`, plus a `z_above_zero` if the gene was detected.

A cell has few distinct values, so each gets a slot in a small table, where it is tallied. A count is its own slot.
Other values are hashed and sorted by their bit patterns, which for non-negative floats are in the values' order.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from sctop_core.compute.kernels import frozen, kernel
from sctop_core.compute.kernels.entries import checked
from sctop_core.compute.rows import Array, Rows
from sctop_core.errors import ReadError

_FIBONACCI = np.uint64(0x9E3779B97F4A7C15)
_ZERO_SLOT = np.uint64(0)
_ONE = np.uint64(1)
# Most entries of a cell hold one value. Counting them in turn in several tallies keeps each addition from waiting.
_TALLIES = 4
_FEW_VALUES = 192


@dataclass(frozen=True)
class Ranked:
    rows: Rows  # checked
    z_above_zero: Array  # float32, for each entry
    z_of_zero: Array  # this and the rest: for each cell
    detected: Array  # genes above zero
    total: Array  # sum of the values
    square: Array  # sum of z squared over all genes
    thinned: Array  # whether z was taken at the atlas's depth, not the sample's own

    def square_above_zero(self) -> Array:
        """z squared is the z of zero squared plus this, so it is as sparse as z."""
        return _square_above_zero(frozen(self.rows.indptr), self.z_above_zero, self.z_of_zero)

    def dense(self) -> Array:
        """z as cells x genes, for a few cells."""
        z = np.repeat(self.z_of_zero[:, None], self.rows.n_genes, axis=1)
        z[np.repeat(np.arange(len(z)), np.diff(self.rows.indptr)), self.rows.indices] += self.z_above_zero
        return z


def rank(rows: Rows) -> Ranked:
    rows = checked(rows)
    cells = len(rows)
    z_above_zero, detected = np.empty(len(rows.values), np.float32), np.empty(cells, np.int64)
    z_of_zero, total, square = np.empty((3, cells))
    slot_bits = int(4 * np.diff(rows.indptr).max(initial=512)).bit_length()
    values, bits = frozen(rows.values), frozen(rows.values, f"u{rows.values.itemsize}")
    outputs = (z_above_zero, z_of_zero, detected, total, square)
    bad_entry = _rank(frozen(rows.indptr), values, bits, _z_of_doubled_rank(rows.n_genes), slot_bits, *outputs)
    if bad_entry >= 0:
        raise _refusal(rows.values[bad_entry])
    return Ranked(rows, *outputs, thinned=np.zeros(cells, bool))


def _refusal(value: float) -> ReadError:
    if np.isfinite(value):
        return ReadError(
            f"The matrix has negative values (such as {value:.3g}), so it was scaled gene by gene, which destroys "
            "the order of a cell's genes. Use counts or log-normalised values: --layer chooses another matrix."
        )
    kind = "NaN" if np.isnan(value) else "infinite"
    return ReadError(f"The matrix has {kind} values. Use the counts, with 0 for a gene that was not detected.")


@lru_cache(maxsize=16)
def _z_of_doubled_rank(n_genes: int) -> Array:
    """An average rank is a whole or a half number, so twice the rank is an index."""
    return frozen(ndtri(np.arange(2 * n_genes + 2) / (2 * (n_genes + 1))))


@kernel
def _rank(
    indptr: Array,
    values: Array,
    bits: Array,
    z_table: Array,
    slot_bits: int,
    z_above_zero: Array,
    z_of_zero: Array,
    detected: Array,
    total: Array,
    square: Array,
) -> int:
    """Returns the position of an entry that is negative or not finite, or -1."""
    n_genes, slots = len(z_table) // 2 - 1, 1 << slot_bits
    keys = np.zeros(slots, bits.dtype)  # 0 marks a free slot
    tallies, is_used = np.zeros(slots * _TALLIES, np.uint32), np.zeros(slots, np.uint8)
    slot_z = np.zeros(slots, np.float32)
    entry_slot = np.empty(slots // 4, np.uint32)
    distinct, spare = np.empty(slots // 4, np.uint32), np.empty(slots // 4, np.uint32)
    key_values, gathered = keys.view(values.dtype), np.empty(_FEW_VALUES, bits.dtype)

    for row in range(len(indptr) - 1):
        start, stop = indptr[row], indptr[row + 1]
        n_distinct = _tally_counts(values[start:stop], key_values, is_used, tallies, entry_slot, distinct)
        in_order = distinct[:n_distinct]
        if n_distinct < 0:
            n_distinct = _tally_hashed(
                values[start:stop], bits[start:stop], keys, slot_bits, tallies, entry_slot, distinct
            )
            if n_distinct < 0:
                return int(start - 1 - n_distinct)
            in_order = _sorted_by_key(distinct[:n_distinct], spare[:n_distinct], keys, gathered)

        detected[row] = stop - start - _take_tally(tallies, 0)
        below = n_genes - detected[row]
        z0 = z_table[below + 1]
        row_total, row_square = 0.0, below * z0 * z0
        for slot in in_order:
            ties = _take_tally(tallies, int(slot))
            z = z_table[2 * below + ties + 1]
            slot_z[slot] = z - z0
            row_total += ties * np.float64(key_values[slot])
            row_square += ties * z * z
            below += ties
            keys[slot] = 0
        z_of_zero[row], total[row], square[row] = z0, row_total, row_square
        row_z = z_above_zero[start:stop]
        for k in range(len(row_z)):
            row_z[k] = slot_z[entry_slot[k]]
    return -1


@kernel
def _tally_counts(
    values: Array, slot_values: Array, is_used: Array, tallies: Array, entry_slot: Array, distinct: Array
) -> int:
    """Fills `distinct` in rising order, and returns their number. Returns -1 unless each value is a slot's number."""
    limit, largest, are_slots = np.float32(len(slot_values)), np.int32(0), True
    if len(values) and values[0] != np.rint(values[0]):
        return -1
    for k in range(len(values)):  # no early exit, so that it vectorises
        number = np.int32(values[k] if (values[k] >= 0) & (values[k] < limit) else np.float32(0))
        entry_slot[k], largest = number, max(largest, number)
        are_slots &= np.float32(number) == values[k]
    if not are_slots:
        return -1
    for turn in range(len(values) // _TALLIES):
        for lane in range(_TALLIES):
            slot = np.uint64(entry_slot[_TALLIES * turn + lane])
            tallies[slot * np.uint64(_TALLIES) + np.uint64(lane)] += 1
            is_used[slot] = 1
    for slot in entry_slot[len(values) // _TALLIES * _TALLIES : len(values)]:
        tallies[slot * _TALLIES] += 1
        is_used[slot] = 1

    n_distinct, eights = 0, is_used.view(np.uint64)
    is_used[0] = 0
    for eight in range(largest // 8 + 1):
        if eights[eight]:
            for count in range(8 * eight, 8 * eight + 8):
                distinct[n_distinct] = count  # overwritten if unused, which needs no branch
                n_distinct += is_used[count]
            eights[eight] = 0
    for slot in distinct[:n_distinct]:
        slot_values[slot] = slot
    return n_distinct


@kernel
def _tally_hashed(
    values: Array, bits: Array, keys: Array, slot_bits: int, tallies: Array, entry_slot: Array, distinct: Array
) -> int:
    """Fills `distinct`, and returns their number. For a value without a rank, returns -1 less its position."""
    shift, mask, n_distinct = np.uint64(64 - slot_bits), np.uint64(len(keys) - 1), 0
    for k in range(len(bits)):
        key = bits[k]
        slot = (np.uint64(key) * _FIBONACCI) >> shift
        while keys[slot] != key:
            if keys[slot] or slot == _ZERO_SLOT:
                slot = (slot + _ONE) & mask
            elif 0 < values[k] < np.inf:
                keys[slot], distinct[n_distinct] = key, slot
                n_distinct += 1
            elif values[k] == 0:  # minus zero
                slot = _ZERO_SLOT
                break
            else:
                return -1 - k
        entry_slot[k] = slot
        tallies[slot * np.uint64(_TALLIES) + np.uint64(k % _TALLIES)] += 1
    return n_distinct


@kernel
def _take_tally(tallies: Array, slot: int) -> int:
    count = 0
    for lane in range(_TALLIES):
        count += tallies[slot * _TALLIES + lane]
        tallies[slot * _TALLIES + lane] = 0
    return count


@kernel
def _sorted_by_key(slots: Array, spare: Array, keys: Array, gathered: Array) -> Array:
    """Sorts the usual few keys by counting the smaller ones, which never branches, and more of them by radix."""
    if len(slots) <= _FEW_VALUES:
        for k, slot in enumerate(slots):
            gathered[k] = keys[slot]
        for slot in slots:
            key, smaller = keys[slot], 0
            for k in range(len(slots)):
                smaller += gathered[k] < key
            spare[smaller] = slot
        return spare
    starts = np.empty(256, np.uint32)
    for byte in range(keys.itemsize):
        shift, last = np.uint64(8 * byte), np.uint64(255)
        starts[:] = 0
        for slot in slots:
            starts[(keys[slot] >> shift) & last] += 1
        position = 0
        for digit in range(256):
            starts[digit], position = position, position + starts[digit]
        for slot in slots:
            bucket = (keys[slot] >> shift) & last
            spare[starts[bucket]] = slot
            starts[bucket] += 1
        slots, spare = spare, slots
    return slots


@kernel
def _square_above_zero(indptr: Array, z_above_zero: Array, z_of_zero: Array) -> Array:
    squares = np.empty_like(z_above_zero)
    for row in range(len(z_of_zero)):
        above_zero, row_squares = z_above_zero[indptr[row] : indptr[row + 1]], squares[indptr[row] : indptr[row + 1]]
        twice_zero = np.float32(2 * z_of_zero[row])
        for k in range(len(above_zero)):
            row_squares[k] = above_zero[k] * (above_zero[k] + twice_zero)
    return squares
