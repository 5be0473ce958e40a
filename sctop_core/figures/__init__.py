"""Each plot, written once over plain data, for notebooks, the command and the web pages."""

from sctop_core.figures.basis import confusion, f1_per_type, reliability, similarity
from sctop_core.figures.cell import contributions, top_types
from sctop_core.figures.scatter import coordinates
from sctop_core.figures.style import CONFIG, save

__all__ = [
    "CONFIG",
    "confusion",
    "contributions",
    "coordinates",
    "f1_per_type",
    "reliability",
    "save",
    "similarity",
    "top_types",
]
