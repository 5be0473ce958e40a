"""Multinomial draws of a fixed number of counts from one sample."""

from functools import lru_cache

import numpy as np

from sctop_core.compute.kernels import frozen, kernel
from sctop_core.compute.rows import Array


def draw(values: Array, depth: int, draws: int, seed: int) -> Array:
    """Draws x genes counts. Every sample meets the same random numbers, so its draws depend on no other sample."""
    edges = np.cumsum(values, dtype=np.float64)
    edges *= depth / edges[-1]
    counts = np.zeros((draws, len(values)), np.float32)
    _count_arrivals(edges, _arrival_times(1 << depth.bit_length(), draws, seed), depth, counts)
    return counts


@lru_cache(maxsize=4)
def _arrival_times(count: int, draws: int, seed: int) -> Array:
    """The first n arrivals of a Poisson process, over the time of the next, are n sorted uniform numbers."""
    return frozen(np.cumsum(np.random.default_rng(seed).standard_exponential((count, draws)), axis=0))


@kernel
def _count_arrivals(edges: Array, times: Array, depth: int, counts: Array) -> None:
    # The gene at which each unit of depth begins, so that an arrival's search is a step or two.
    first_gene = np.zeros(depth + 2, np.int64)
    for edge in edges[:-1]:
        first_gene[min(int(edge), depth) + 1] += 1
    first_gene = np.cumsum(first_gene)
    scales = depth / times[depth]
    for arrival in range(depth):
        for index in range(len(counts)):
            position = times[arrival, index] * scales[index]
            gene = first_gene[int(position)]
            while gene < len(edges) - 1 and edges[gene] <= position:
                gene += 1
            counts[index, gene] += 1
