"""Tells which side of a table holds the genes."""

import re
from collections.abc import Sequence

from sctop_core.errors import InputError
from sctop_core.genes.names import STABLE_ID, probe, split_genomes
from sctop_core.genes.tables import is_known_symbol

ORIENTATIONS = ("cells-by-genes", "genes-by-cells")
_BARCODE = re.compile(r"[ACGT]{8}|^(?:cell|sample|well|spot|GSM|SRR)[-_. ]?\d", re.IGNORECASE)
_GENERIC_GENE = re.compile(r"gene[-_. ]?\d", re.IGNORECASE)
_MIN_LEAD = 0.2


def genes_are_rows(rows: Sequence[str], columns: Sequence[str], orientation: str | None) -> bool | None:
    """None where the names do not show it."""
    if orientation is not None:
        if orientation not in ORIENTATIONS:
            raise InputError(f"The orientation is {' or '.join(ORIENTATIONS)}, not {orientation!r}.")
        return orientation == "genes-by-cells"
    lead = gene_likeness(rows) - gene_likeness(columns)
    return lead > 0 if abs(lead) >= _MIN_LEAD else None


def gene_likeness(names: Sequence[str]) -> float:
    """From -1, where all look like cell ids, to 1, where all are known genes."""
    sample = split_genomes([name.strip() for name in probe(names)])[0]
    votes = [1 if _is_gene(name) else -1 if _BARCODE.search(name) else 0 for name in sample]
    return sum(votes) / max(1, len(votes))


def _is_gene(name: str) -> bool:
    if STABLE_ID.search(name) or _GENERIC_GENE.match(name):
        return True
    # Plate wells such as C3 and F12 are gene symbols too.
    is_well = len(name) <= 3 and name[1:].isdigit()
    return not is_well and is_known_symbol(name)
