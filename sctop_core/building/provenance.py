"""Records what a basis was made from, and with what."""

import platform
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from sctop_core.genes import GENE_TABLES
from sctop_core.shapes import Provenance
from sctop_core.version import ALGORITHM_REVISION, __version__


def record(datasets: Sequence[dict[str, Any]], extra: Mapping[str, str | None] | None) -> Provenance:
    facts: Any = {
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "datasets": list(datasets),
        "software": _software(),
        "algorithm_revision": ALGORITHM_REVISION,
        "gene_tables": GENE_TABLES,
    }
    return facts | dict(extra or {})


@cache
def _software() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "numba", "h5py")}
    return {"sctop-registry": __version__, "python": platform.python_version(), **libraries}
