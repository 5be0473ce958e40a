"""Gene names: what they denote, which species they show, and how two lists of them pair up."""

from sctop_core.genes.gene_list import GeneList
from sctop_core.genes.match import GeneMatch, match_genes
from sctop_core.genes.report import gene_report
from sctop_core.genes.tables import GENE_TABLES

__all__ = ["GENE_TABLES", "GeneList", "GeneMatch", "gene_report", "match_genes"]
