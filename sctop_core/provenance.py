"""Records what a basis was made from, and with what."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from sctop_core.genes import GENE_TABLES
from sctop_core.version import ALGORITHM_REVISION, __version__


@dataclass(frozen=True)
class Input:
    """What one source of a recipe reads, and how provenance names it."""

    data: Any
    annotations: Any = None
    name: str | None = None
    sha256: str | None = None
    annotations_name: str | None = None
    annotations_sha256: str | None = None

    def described(self, origin: Mapping[str, Any]) -> dict[str, Any]:
        annotations = {"name": self.annotations_name, "sha256": self.annotations_sha256}
        return {**origin, "sha256": self.sha256, "annotations": None if self.annotations is None else annotations}


def record(datasets: Sequence[dict[str, Any]], extra: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "datasets": list(datasets),
        "software": _software(),
        "algorithm_revision": ALGORITHM_REVISION,
        "gene_tables": GENE_TABLES,
        **(extra or {}),
    }


@cache
def _software() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "numba", "h5py")}
    return {"sctop-registry": __version__, "python": platform.python_version(), **libraries}
