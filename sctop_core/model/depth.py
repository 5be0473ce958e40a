"""Brings a sample that is far deeper than the atlas (bulk, or summed cells) down to the atlas's depth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from sctop_core.compute.kernels.draw import draw
from sctop_core.compute.kernels.rank import Ranked, rank
from sctop_core.compute.rows import Array, Rows
from sctop_core.model.rules import Rules


@dataclass(frozen=True)
class Depth:
    """How deep the atlas's cells are."""

    genes_median: float
    genes_p99: float
    counts_median: float | None  # unknown for normalised values

    @classmethod
    def of(cls, detected: Array, totals: Array | None) -> Self:
        median, p99 = np.quantile(detected, [0.5, 0.99]).tolist()
        return cls(median, p99, None if totals is None else float(np.median(totals)))

    def counts_for(self, values: Array, rules: Rules) -> float:
        """The counts to draw from these values so that they are as deep as a median cell of the atlas."""
        if self.counts_median is not None:
            return self.counts_median
        shares, counts = values / values.sum(), self.genes_median
        for _ in range(
            rules.newton_steps
        ):  # Newton's method on the expected number of detected genes, which is concave
            missed = np.exp(-counts * shares)
            counts += (self.genes_median - (1 - missed).sum()) / (shares * missed).sum()
            counts = min(counts, rules.most_counts)
        return counts


@dataclass(frozen=True)
class Thinning:
    depth: Depth
    in_atlas: Array  # the position in the atlas of each gene that a sample is ranked over, or -1
    rules: Rules


def thin_deep_samples(ranked: Ranked, thinning: Thinning, linear: Callable[[Rows], Rows]) -> None:
    """Replaces each deep sample's z by its mean over multinomial draws, and marks it in `ranked.thinned`.

    Depth is judged on the atlas's genes alone: against a short gene list, every ordinary cell would seem deep.
    """
    depth, in_atlas, rules = thinning.depth, thinning.in_atlas, thinning.rules
    limit = rules.deep_from * depth.genes_p99
    for cell in np.flatnonzero(ranked.detected > limit).tolist():
        sample = ranked.rows.slice(cell, cell + 1)
        positions = in_atlas[sample.indices]
        if np.count_nonzero(sample.values[positions >= 0]) <= limit:
            continue
        values = linear(sample).values.astype(np.float64)
        # In the atlas's order, so that the order of the file's genes and entries does not change the draws.
        shared, others = np.flatnonzero((values > 0) & (positions >= 0)), np.flatnonzero((values > 0) & (positions < 0))
        order = np.concatenate([shared[np.argsort(positions[shared])], others[np.argsort(values[others])]])
        counts = depth.counts_for(values[shared], rules) * values.sum() / values[shared].sum()
        drawn = draw(values[order], int(np.clip(round(counts), 1, rules.most_counts)), rules.draws, rules.draw_seed)
        genes = np.tile(
            np.arange(len(order), dtype=np.int32), rules.draws
        )  # ranks do not depend on which gene is which
        draws = rank(Rows(np.arange(rules.draws + 1) * len(order), genes, drawn.reshape(-1), sample.n_genes))

        z_above_zero, z_of_zero = (
            draws.z_above_zero.reshape(rules.draws, -1).mean(axis=0, dtype=np.float64),
            draws.z_of_zero.mean(),
        )
        ranked.z_above_zero[ranked.rows.indptr[cell] + order] = z_above_zero
        ranked.z_of_zero[cell], ranked.thinned[cell] = z_of_zero, True
        ranked.detected[cell], ranked.total[cell] = draws.detected.mean(), draws.total.mean()
        ranked.square[cell] = sample.n_genes * z_of_zero**2 + (z_above_zero * (z_above_zero + 2 * z_of_zero)).sum()
