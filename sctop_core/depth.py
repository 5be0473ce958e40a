"""Brings a sample that is far deeper than the reference (bulk, or summed cells) down to the reference's depth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from sctop_core.kernels.draw import DRAWS, draw
from sctop_core.kernels.rank import Ranked, rank
from sctop_core.rows import Array, Rows

_MOST_COUNTS = 500_000  # ranks hardly change past this, and the draws' memory grows with it


@dataclass(frozen=True)
class Depth:
    """How deep the reference's cells are."""

    genes_median: float
    genes_p99: float
    counts_median: float | None  # unknown for normalised values

    @classmethod
    def of(cls, detected: Array, totals: Array | None) -> Self:
        median, p99 = np.quantile(detected, [0.5, 0.99]).tolist()
        return cls(median, p99, None if totals is None else float(np.median(totals)))

    def counts_for(self, values: Array) -> float:
        """The counts to draw from these values so that they are as deep as a median cell of the reference."""
        if self.counts_median is not None:
            return self.counts_median
        shares, counts = values / values.sum(), self.genes_median
        for _ in range(12):  # Newton's method on the expected number of detected genes, which is concave
            missed = np.exp(-counts * shares)
            counts += (self.genes_median - (1 - missed).sum()) / (shares * missed).sum()
            counts = min(counts, _MOST_COUNTS)
        return counts


def thin_deep_samples(ranked: Ranked, depth: Depth, in_reference: Array, linear: Callable[[Rows], Rows]) -> None:
    """Replaces each deep sample's z by its mean over multinomial draws, and marks it in `ranked.thinned`.

    `in_reference` is each gene's position in the reference, or -1. Depth is judged on those genes alone: against a
    reference with a short gene list, every ordinary cell would otherwise seem deep.
    """
    limit = 2 * depth.genes_p99
    for cell in np.flatnonzero(ranked.detected > limit).tolist():
        sample = ranked.rows.slice(cell, cell + 1)
        positions = in_reference[sample.indices]
        if np.count_nonzero(sample.values[positions >= 0]) <= limit:
            continue
        values = linear(sample).values.astype(np.float64)
        # In the reference's order, so that the order of the file's genes and entries does not change the draws.
        shared, others = np.flatnonzero((values > 0) & (positions >= 0)), np.flatnonzero((values > 0) & (positions < 0))
        order = np.concatenate([shared[np.argsort(positions[shared])], others[np.argsort(values[others])]])
        counts = depth.counts_for(values[shared]) * values.sum() / values[shared].sum()
        drawn = draw(values[order], int(np.clip(round(counts), 1, _MOST_COUNTS)))
        genes = np.tile(np.arange(len(order), dtype=np.int32), DRAWS)  # ranks do not depend on which gene is which
        draws = rank(Rows(np.arange(DRAWS + 1) * len(order), genes, drawn.reshape(-1), sample.n_genes))

        lift, floor = draws.lift.reshape(DRAWS, -1).mean(axis=0, dtype=np.float64), draws.floor.mean()
        ranked.lift[ranked.rows.indptr[cell] + order] = lift
        ranked.floor[cell], ranked.thinned[cell] = floor, True
        ranked.detected[cell], ranked.total[cell] = draws.detected.mean(), draws.total.mean()
        ranked.square[cell] = sample.n_genes * floor**2 + (lift * (lift + 2 * floor)).sum()
