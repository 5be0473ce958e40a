"""Says how well a query's genes cover a basis."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from sctop_core.compute.rows import Array
from sctop_core.genes.gene_list import GeneList
from sctop_core.genes.match import GeneMatch
from sctop_core.shapes import GeneReport

_MISSING_SHOWN = 20


def gene_report(
    match: GeneMatch, query: GeneList, basis: GeneList, used: Array, eta: Array, types: Sequence[str], constant: bool
) -> GeneReport:
    """`used` holds the positions in `basis` of the genes that are scored with, and `eta` is types x used."""
    present = np.isin(used, match.basis)
    weights = np.abs(np.asarray(eta, np.float64))
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    absent = np.flatnonzero(~present)
    worst = np.asarray(used)[absent[np.argsort(-shares[:, absent].max(axis=0), kind="stable")[:_MISSING_SHOWN]]]
    return {
        "query_genes": len(query),
        "basis_genes": len(used),
        "matched": int(present.sum()),
        "matched_by": dict(Counter(match.how[np.isin(match.basis, used)]).most_common()),
        "missing": len(absent),
        "top_missing": [basis.symbols[gene] or basis.names[gene] for gene in worst],
        "query_species": match.query_species,
        "basis_species": basis.species,
        "predictivity": dict(zip(types, np.round(shares @ present, 4).tolist(), strict=True)),
        "constant": constant,
    }
