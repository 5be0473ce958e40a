"""Makes cells shallower, as if fewer of their molecules had been sequenced."""

import numpy as np

from sctop_core.kernels import frozen, kernel
from sctop_core.rows import Array, Rows

# UMI data has 2 to 5. Read counts have hundreds, of which a fifth would still detect nearly every gene.
_MOST_COUNTS_PER_GENE = 10


def thin(rows: Rows, share: float, seeds: Array) -> Rows:
    """Keeps each count of checked, linear rows with probability `share`. A cell's draws follow from its seed alone.

    A cell's lowest value is taken for one count, so counts and normalised values are thinned alike.
    """
    counts = np.empty(len(rows.values), np.float32)
    indptr, indices = frozen(rows.indptr), frozen(rows.indices, np.uint32)
    _thin(indptr, indices, frozen(rows.values), share, frozen(seeds), counts)
    kept = np.flatnonzero(counts > 0)
    return Rows(np.searchsorted(kept, rows.indptr), rows.indices[kept], counts[kept], rows.n_genes)


@kernel
def _thin(indptr: Array, indices: Array, values: Array, share: float, seeds: Array, counts: Array) -> None:
    for cell in range(len(seeds)):
        lowest, total, detected = np.inf, 0.0, 0
        for value in values[indptr[cell] : indptr[cell + 1]]:
            if value > 0:
                lowest, total, detected = min(lowest, value), total + value, detected + 1
        per_count = max(lowest, total / (_MOST_COUNTS_PER_GENE * max(detected, 1)))
        for entry in range(indptr[cell], indptr[cell + 1]):
            state, left, kept = seeds[cell] + (np.uint64(indices[entry]) << np.uint64(32)), values[entry] / per_count, 0
            while left > 1e-3:  # less is rounding
                state += np.uint64(1)
                kept += _uniform(state) < share * min(left, 1.0)
                left -= 1
            counts[entry] = kept


@kernel
def _uniform(state: np.uint64) -> float:
    """SplitMix64's mixing function, which makes neighbouring states unrelated."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(state >> np.uint64(11))) * 2.0**-53
