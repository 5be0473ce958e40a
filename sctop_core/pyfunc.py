"""The loader that a bundle's MLmodel names, so that `mlflow.pyfunc.load_model` works on the bundle itself."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sctop_core.api import load
from sctop_core.basis import Basis
from sctop_core.bundle.manifest import NOTICE


@dataclass(frozen=True)
class _Model:
    basis: Basis

    def predict(self, cells_by_genes: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The columns of the command's CSV, one row for each cell."""
        table = self.basis.score(cells_by_genes, **(params or {})).table()
        return table.reset_index().set_axis(table.index.rename(None))


def _load_pyfunc(path: str) -> _Model:
    if (notice := Path(path, NOTICE)).exists():
        logging.getLogger("sctop_core").warning("%s", notice.read_text(encoding="utf-8"))
    return _Model(load(path))
