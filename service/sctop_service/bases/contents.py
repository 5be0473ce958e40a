"""What the catalogue keeps of a bundle, so that lists, searches and pages need not open it."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy.orm import Session

from sctop_core.basis import Basis
from sctop_core.genes import GeneList
from sctop_service.bases.models import Version
from sctop_service.bases.schemas import Json
from sctop_service.bases.terms import index_genes, type_terms


@dataclass(frozen=True)
class Contents:
    digest: str
    summary: Json
    genes: GeneList

    @classmethod
    def of(cls, basis: Basis) -> Self:
        held = basis.scorer.contents
        return cls(basis.digest, {**basis.summary()}, held.genes.take(held.axes.used))

    def add_as(self, session: Session, version: Version) -> None:
        summary, genes, metrics = self.summary, self.genes, self.summary["metrics"] or {}
        index_genes(session, genes.key, [*genes.names, *genes.ids, *genes.symbols])
        version.digest, version.summary, version.method = self.digest, summary, summary["method"]
        version.gene_set, version.type_terms = genes.key, type_terms(summary["types"])
        version.n_types, version.n_genes = len(summary["types"]), summary["n_genes"]
        version.n_cells = summary["n_cells"] or None  # an imported basis may not say
        version.top1, version.f1_macro, version.split = map(metrics.get, ("top1", "f1_macro", "split"))
        session.add(version)
        session.flush()
