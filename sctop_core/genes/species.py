"""Judges a gene list's species. Letter case is no evidence: upper-cased mouse data is common."""

import re
from collections import Counter
from collections.abc import Iterable

from sctop_core.genes.tables import fold, known_symbols

_ID_PREFIXES = {
    "ENSG": "human",
    "ENSMUSG": "mouse",
    "ENSRNOG": "rat",
    "ENSDARG": "zebrafish",
    "ENSGALG": "chicken",
    "ENSSSCG": "pig",
    "ENSBTAG": "cow",
    "ENSCAFG": "dog",
    "ENSMMUG": "rhesus macaque",
    "ENSMFAG": "crab-eating macaque",
    "ENSCJAG": "marmoset",
    "ENSPTRG": "chimpanzee",
    "ENSXETG": "frog",
    "FBgn": "fruit fly",
    "WBGene": "worm",
}
_ID_PREFIX = re.compile(r"^(ENS[A-Z]*G|FBgn|WBGene)\d", re.MULTILINE)
# These share thousands of symbols with human or mouse, and would pass for one of them but for their own families.
_OWN_FAMILIES = {
    "rat": re.compile(r"\n(?:RT1-|RGD\d{6}|AABR\d)"),
    "zebrafish": re.compile(r"\n(?:SI[:-](?:CH|DKEY)|ZGC[:-]\d)"),
    "fruit fly": re.compile(r"\nCG\d{4,5}\b"),
}
_MIN_FAMILY_GENES = 10
_MIN_EXCLUSIVE_GENES = 3
_MIN_LEAD = 4  # retired symbols of one species are sometimes current in the other


def species_of_ids(ids: Iterable[str]) -> str | None:
    """An Ensembl prefix that has no name here stands for its species."""
    prefixes = Counter(_ID_PREFIX.findall("\n".join(ids))).most_common(1)
    return _ID_PREFIXES.get(prefixes[0][0], prefixes[0][0]) if prefixes else None


def species_of_symbols(symbols: Iterable[str]) -> str | None:
    text = fold("\n" + "\n".join(symbols))
    for species, family in _OWN_FAMILIES.items():
        if len(family.findall(text)) >= _MIN_FAMILY_GENES:
            return species
    folded = set(text.split())
    human, mouse = folded & known_symbols("human"), folded & known_symbols("mouse")
    (fewer, _), (more, species) = sorted([(len(human - mouse), "human"), (len(mouse - human), "mouse")])
    return species if more >= max(_MIN_EXCLUSIVE_GENES, _MIN_LEAD * fewer) else None
