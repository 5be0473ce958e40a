"""Makes cells shallower, as if fewer of their molecules had been sequenced."""

import numpy as np

from sctop_core.compute.kernels import frozen, kernel
from sctop_core.compute.rows import Array, Rows

# UMI data has 2 to 5. Read counts have hundreds, of which a fifth would still detect nearly every gene.
_MOST_COUNTS_PER_GENE = 10
_ROUNDING = 1e-3  # of a count


def thin(rows: Rows, share: float, seeds: Array) -> Rows:
    """Keeps each count of checked, linear rows with probability `share`. A cell's draws follow from its seed alone.

    A cell's lowest value is taken for one count, so counts and normalised values are thinned alike.
    """
    given = frozen(rows.indptr), frozen(rows.indices, np.uint32), frozen(rows.values)
    indptr, genes, counts = _thin(*given, share, frozen(seeds))
    return Rows(indptr, genes[: indptr[-1]].copy(), counts[: indptr[-1]].copy(), rows.n_genes)


@kernel
def _thin(indptr: Array, indices: Array, values: Array, share: float, seeds: Array) -> tuple[Array, Array, Array]:
    ends = np.zeros(len(indptr), np.int64)
    genes, counts = np.empty(len(values), np.int32), np.empty(len(values), np.float32)
    for cell in range(len(seeds)):
        own_genes, end = indices[indptr[cell] : indptr[cell + 1]], ends[cell]
        kept = _kept_counts(own_genes, values[indptr[cell] : indptr[cell + 1]], share, seeds[cell])
        for k in range(len(kept)):
            genes[end], counts[end] = own_genes[k], kept[k]  # overwritten if none was kept, which needs no branch
            end += kept[k] > 0
        ends[cell + 1] = end
    return ends, genes, counts


@kernel
def _kept_counts(genes: Array, values: Array, share: float, seed: np.uint64) -> Array:
    """Each round draws once for every gene that has counts left. A loop for each gene would mispredict its end."""
    lowest, total, detected = np.inf, 0.0, 0
    for value in values:
        if value > 0:
            lowest, total, detected = min(lowest, value), total + value, detected + 1
    left = values / max(lowest, total / (_MOST_COUNTS_PER_GENE * max(detected, 1)))
    kept, waiting = np.zeros(len(values), np.int32), np.arange(len(values), dtype=np.uint32)
    n_waiting, drawn = len(values), 0
    while n_waiting:
        n_next = 0
        for k in waiting[:n_waiting]:
            rest = left[k] - drawn
            uniform = _uniform(seed + (np.uint64(genes[k]) << np.uint64(32)) + np.uint64(drawn + 1))
            kept[k] += (rest > _ROUNDING) & (uniform < share * min(rest, 1.0))
            waiting[n_next] = k
            n_next += rest - 1 > _ROUNDING
        n_waiting, drawn = n_next, drawn + 1
    return kept


@kernel
def _uniform(state: np.uint64) -> float:
    """SplitMix64's mixing function, which makes neighbouring states unrelated."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(state >> np.uint64(11))) * 2.0**-53
