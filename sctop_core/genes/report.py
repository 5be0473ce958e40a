"""Says how well a query's genes cover a basis."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from sctop_core.genes.gene_list import GeneList
from sctop_core.genes.match import GeneMatch
from sctop_core.rows import Array

_MISSING_SHOWN = 20


def gene_report(
    match: GeneMatch, query: GeneList, reference: GeneList, used: Array, eta: Array, types: Sequence[str]
) -> dict[str, Any]:
    """`used` holds the positions in `reference` of the genes that the basis scores with, and `eta` is types x used.

    A type's predictivity is the share of its absolute eta that lies on matched genes.
    """
    present = np.isin(used, match.reference)
    weights = np.abs(np.asarray(eta, np.float64))
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    absent = np.flatnonzero(~present)
    worst = np.asarray(used)[absent[np.argsort(-shares[:, absent].max(axis=0), kind="stable")[:_MISSING_SHOWN]]]
    return {
        "query_genes": len(query),
        "basis_genes": len(used),
        "matched": int(present.sum()),
        "matched_by": dict(Counter(match.how[np.isin(match.reference, used)]).most_common()),
        "missing": len(absent),
        "top_missing": [reference.symbols[gene] or reference.names[gene] for gene in worst],
        "query_species": match.query_species,
        "basis_species": reference.species,
        "predictivity": dict(zip(types, np.round(shares @ present, 4).tolist(), strict=True)),
    }
