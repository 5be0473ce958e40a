"""The search index: a version's cell types and genes as text that one LIKE can match."""

import re
from collections import defaultdict
from collections.abc import Iterable
from zlib import crc32

from sqlalchemy import ColumnElement, false, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from sctop_service.bases.models import GeneBucket, Version
from sctop_service.bases.schemas import Json

# A search reads one bucket of each gene list: about 2 kB of a whole genome's symbols and ids.
_BUCKETS = 256


def type_terms(types: list[Json]) -> str:
    return "\n".join(_words(term) for entry in types for term in (entry["name"], entry["ontology_id"]) if term)


def has_type(text: str) -> ColumnElement[bool]:
    """Matches from the start of a word, so that "T cell" does not find mast cells."""
    words = _words(text)
    return Version.type_terms.contains(words, autoescape=True) if words.strip() else false()


def _words(text: str) -> str:
    return " " + re.sub(r"[\W_]+", " ", text.casefold()).strip()


def index_genes(session: Session, gene_set: str, names: Iterable[str]) -> None:
    buckets = defaultdict(list)
    for term in {_gene_term(name) for name in names if name}:
        buckets[_bucket(term)].append(term)
    # In one order, so that two builds with the same genes wait for each other and cannot deadlock.
    rows = [{"bucket": key, "gene_set": gene_set, "terms": _lines(terms)} for key, terms in sorted(buckets.items())]
    dialect = postgresql if session.get_bind().dialect.name == "postgresql" else sqlite
    session.execute(dialect.insert(GeneBucket).on_conflict_do_nothing(), rows)


def has_gene(name: str) -> ColumnElement[bool]:
    term = _gene_term(name)
    holds_gene = (GeneBucket.bucket == _bucket(term)) & GeneBucket.terms.contains(_lines([term]), autoescape=True)
    return Version.gene_set.in_(select(GeneBucket.gene_set).where(holds_gene))


def _gene_term(name: str) -> str:
    return re.sub(r"^(ens[a-z]*g\d+)\.\d+$", r"\1", name.casefold())


def _bucket(term: str) -> int:
    return crc32(term.encode()) % _BUCKETS


def _lines(terms: list[str]) -> str:
    return "\n".join(["", *terms, ""])
