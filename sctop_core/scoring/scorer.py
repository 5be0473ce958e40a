"""A basis at work: its contents, the name that it goes by, and what it has learnt of gene lists."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np

from sctop_core.bundle.contents import Contents
from sctop_core.compute.rows import Array
from sctop_core.genes import GENE_TABLES, GeneList, match_genes
from sctop_core.readers import Dataset
from sctop_core.scoring.alignment import Alignment, Query, align
from sctop_core.scoring.unmeasured import measured_genes
from sctop_core.shapes import GeneReport, ResultProvenance
from sctop_core.version import __version__

_CACHED_GENE_LISTS = 8


@dataclass(frozen=True, eq=False)
class Scorer:
    contents: Contents
    digest: str
    align: Callable[[GeneList, bool], Alignment]
    name: str | None = None  # this and the rest: as a version of a registry
    version: int | None = None
    notice: str | None = None

    @classmethod
    def of(cls, contents: Contents, digest: str) -> Self:
        return cls(contents, digest, lru_cache(_CACHED_GENE_LISTS)(partial(align, contents)))

    @property
    def types(self) -> list[str]:
        return self.contents.axes.types

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.version}" if self.name else f"sha256:{self.digest[:12]}"

    def provenance(self, tau: float) -> ResultProvenance:
        return ResultProvenance(
            reference=self.reference,
            name=self.name,
            version=self.version,
            digest=self.digest,
            method=self.contents.method.name,
            notice=self.notice,
            software=f"sctop-registry {__version__}",
            gene_tables=GENE_TABLES,
            tau=tau,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the cache, which cannot be pickled."""
        named = {"name": self.name, "version": self.version, "notice": self.notice}
        return Scorer.of, (self.contents, self.digest), named

    def prepare(self, data: Dataset, orthologs: bool) -> Query:
        alignment, rules = self.align(data.gene_list, orthologs), self.contents.axes.rules.labeller
        sentinels, rank_over = alignment.projection.sentinels, alignment.rank_over
        if rules and sentinels is not None:
            measured = measured_genes(data, sentinels if rank_over is None else rank_over[sentinels], rules)
            if measured is not None:
                query = self._on_genes(data, measured, orthologs)
                report: GeneReport = {**query.alignment.report, "unmeasured": data.shape[1] - len(measured)}
                return replace(query, alignment=replace(query.alignment, report=report))
        return Query(data, data.gene_list, alignment, self.contents.method.pooling)

    def prepare_controls(self, controls: Dataset, query: Query, orthologs: bool) -> Query:
        """Ranks and projects control cells over the genes that they share with the query."""
        shared = np.sort(match_genes(controls.gene_list, query.genes, orthologs=orthologs).query)
        return self._on_genes(controls, shared, orthologs)

    def _on_genes(self, data: Dataset, kept: Array, orthologs: bool) -> Query:
        genes = data.gene_list.take(kept)
        alignment = self.align(genes, orthologs)
        rank_over = kept if alignment.rank_over is None else kept[alignment.rank_over]
        return Query(data, genes, replace(alignment, rank_over=rank_over), self.contents.method.pooling)
