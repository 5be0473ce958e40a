"""Turns a file's feature table into genes: finds its id and symbol columns, and drops what is not RNA."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from sctop_core.compute.rows import Array
from sctop_core.errors import ReadError
from sctop_core.genes.gene_list import GeneList, distinct_genes
from sctop_core.genes.names import STABLE_ID, probe, split_genomes, split_ids
from sctop_core.readers.contents import MISSING_TEXT, Table, as_text, plain_name

# Column names without case or punctuation, best first.
ID_COLUMNS = (
    *("geneids", "geneid", "ensemblid", "ensemblids", "ensemblgeneid", "ensembl", "ensg", "ensid", "geneensembl"),
    *("accession", "featureid", "id"),
)
SYMBOL_COLUMNS = (
    *("genesymbols", "genesymbol", "symbol", "symbols", "featurename", "genename", "genenames", "geneshortname"),
    *("hgncsymbol", "mgisymbol", "hgnc", "externalgenename", "gene", "genes", "features", "name"),
)
_TYPE_COLUMNS = ("featuretypes", "featuretype", "featurebiotype", "modality", "type")
_GENOME_COLUMNS = ("genome",)

# For each kind of non-RNA feature: how a type column calls it, and how its own name looks.
_NOT_RNA = {
    "antibody": (
        r"antibody|antigen|multiplexing|^(adt|hto|prot|protein|protein expression)$",
        r"(?:ADT|HTO|CITE)[-_.]|(?:HTO|CMO|[Hh]ashtag)[-_.]?\d",
    ),
    "peak": (r"peak|atac", r"(?:chr\w+|\d\d?|[XY])[-:_.]\d{3,}[-_.]\d{3,}$"),
    "guide": (r"crispr|guide|^s?grna$", r"s?gRNA[-_.]"),
    "spike-in": (r"spike|^ercc$", r"ERCC[-_.]\d{5}|SIRV\d"),
    "control": (
        r"control|codeword|^custom$",
        r"NegControl|NegPrb|(?:BLANK|Blank)[-_.]\d|(?:Unassigned|Deprecated)Codeword",
    ),
    "summary": (
        r"^summary$",
        r"X?__[a-z_Q]+$|N_(?:unmapped|multimapping|noFeature|ambiguous)$|(?:no_feature|alignment_not_unique)$",
    ),
}
_NOT_RNA_NAME = re.compile("\n(?:" + "|".join(f"({name})" for _, name in _NOT_RNA.values()) + ")", re.MULTILINE)
_ANTIBODY_SUFFIX = re.compile(r"[-_.|](Total[Ss]eq|ADT$|pAbO$)", re.MULTILINE)
_MIN_GENOME_SHARE = 0.1  # a virus or a transgene beside its host is no second genome

_NO_NAME = dict.fromkeys(MISSING_TEXT, "")

_Texts = tuple[str, ...]


@dataclass(frozen=True)
class Features:
    """`targets` gives each stored feature's position in `genes`, or -1 where it is dropped."""

    genes: GeneList
    targets: Array
    dropped: dict[str, int]

    @property
    def summed(self) -> int:
        return len(self.targets) - sum(self.dropped.values()) - len(self.genes)


def read_features(table: Table, genome: str | None = None) -> Features:
    columns = {plain_name(name): name for name in reversed(table.columns)}

    def first_of(wanted: Sequence[str]) -> _Texts | None:
        return next((_texts(table.column(columns[name])) for name in wanted if name in columns), None)

    ids, symbols, types, genomes = map(first_of, (ID_COLUMNS, SYMBOL_COLUMNS, _TYPE_COLUMNS, _GENOME_COLUMNS))
    return _clean(_texts(table.index()), ids, symbols, types, genomes, genome)


def _texts(column: Any) -> _Texts:
    """pandas keeps text in Arrow, and to unpack a gene list takes as long as to score a thousand cells."""
    is_arrow = isinstance(getattr(column, "array", column), pd.arrays.ArrowExtensionArray)
    return _unpacked(_ByValue(pd.array(column, copy=True))) if is_arrow else as_text(column)


@dataclass(frozen=True, eq=False)
class _ByValue:
    """Makes an array a cache's key."""

    array: Any

    def __hash__(self) -> int:
        return len(self.array)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByValue) and self.array.equals(other.array)


@lru_cache(maxsize=16)
def _unpacked(column: _ByValue) -> _Texts:
    return as_text(column.array)


@lru_cache(maxsize=8)
def _clean(
    index: _Texts,
    id_column: _Texts | None,
    symbol_column: _Texts | None,
    types: _Texts | None,
    genome_column: _Texts | None,
    genome: str | None,
) -> Features:
    if not index:
        raise ReadError("There are no genes in it.")
    names = list(map(str.strip, index))
    if is_numbering(names):
        names = list(symbol_column or id_column or names)
    bare, prefixes = split_genomes(names)
    ids, symbols = _identify(bare, id_column, symbol_column)
    reasons = _not_rna(symbols, types)
    _keep_one_genome(reasons, prefixes or genome_column, genome)
    dropped = dict(Counter(reasons[reasons != ""]))
    kept = np.flatnonzero(reasons == "")
    if not kept.size:
        found = ", ".join(f"{count:,} {kind}" for kind, count in dropped.items())
        raise ReadError(f"It has no RNA features, only {found} features. Give the gene expression matrix.")
    if dropped:
        names, ids, symbols = ([texts[row] for row in kept.tolist()] for texts in (names, ids, symbols))
    genes, positions = distinct_genes(names, ids, symbols)
    targets = np.full(len(index), -1, np.int32)
    targets[kept] = positions
    return Features(genes, targets, dropped)


def is_numbering(names: Sequence[str]) -> bool:
    """Whether these are mere row numbers, which must not pair with another file's."""
    return bool(names) and names[0] in ("0", "1") and all(n == str(at) for at, n in enumerate(names, int(names[0])))


def _identify(
    names: Sequence[str], id_column: _Texts | None, symbol_column: _Texts | None
) -> tuple[list[str], list[str]]:
    ids, symbols = split_ids([""] * len(names) if is_numbering(names) else names)
    if symbol_column and not is_numbering(symbol_column):
        column_ids, column_symbols = split_ids(_tidy(symbol_column))
        is_other = [a.upper() != b.upper() for a, b in zip(probe(symbols), probe(column_symbols), strict=True)]
        if not any(ids) and not id_column and np.mean(is_other) > 0.5:
            id_column = tuple(symbols)
        ids, symbols = _either(ids, column_ids), _either(column_symbols, symbols)
    if id_column:
        stated = _tidy(id_column)
        column_ids, others = split_ids(stated)
        # Numbers may be Entrez ids or row numbers, and a symbol in the id column is no id.
        if not any(map(STABLE_ID.search, probe(stated))) and len(set(others)) > len(others) / 2:
            column_ids = ["" if o.isdigit() or o == symbol else o for o, symbol in zip(others, symbols, strict=True)]
        ids = _either(column_ids, ids)
    return ids, symbols


def _tidy(column: _Texts) -> Sequence[str]:
    texts = list(map(str.strip, column))
    return split_genomes(list(map(_NO_NAME.get, texts, texts, strict=True)))[0]


def _either(preferred: Sequence[str], fallback: Sequence[str]) -> list[str]:
    if all(preferred):
        return list(preferred)
    return [first or second for first, second in zip(preferred, fallback, strict=True)]


def _not_rna(symbols: Sequence[str], types: _Texts | None) -> Array:
    """The kind of each feature that is not RNA, and "" for the rest."""
    reasons = np.full(len(symbols), "", dtype=object)
    kinds = list(_NOT_RNA)
    text = "\n" + "\0".join(symbols).replace("\n", " ").replace("\0", "\n")
    for pattern in (_NOT_RNA_NAME, _ANTIBODY_SUFFIX):  # the suffix's one group stands for the first kind
        row, seen = -1, 0
        for match in pattern.finditer(text):
            row, seen = row + text.count("\n", seen, match.start() + 1), match.start() + 1
            reasons[row] = kinds[(match.lastindex or 0) - 1]
    if types:
        stated = np.array(types, dtype=object)
        for name in set(types):
            if kind := next((k for k, (pattern, _) in _NOT_RNA.items() if re.search(pattern, name.lower())), None):
                reasons[stated == name] = kind
    return reasons


def _keep_one_genome(reasons: Array, genomes: Sequence[str] | None, chosen: str | None) -> None:
    if genomes is None:
        return
    of_rna = np.where(reasons == "", np.array(genomes, dtype=object), "")
    sizes = Counter(of_rna[of_rna != ""])
    major = [name for name, size in sizes.items() if size >= _MIN_GENOME_SHARE * sizes.total()]
    if sizes and (chosen or len(major) > 1):
        chosen = choose_genome(list(sizes) if chosen else major, chosen)
        reasons[(of_rna != "") & (of_rna != chosen)] = "other genome"


def choose_genome(genomes: Sequence[str], chosen: str | None) -> str:
    if chosen in genomes or (chosen is None and len(genomes) == 1):
        return chosen or genomes[0]
    problem = f"It has no genome {chosen!r}" if chosen else "It holds several genomes"
    raise ReadError(f"{problem}. Choose one with --genome (genome=): {', '.join(genomes)}.")
