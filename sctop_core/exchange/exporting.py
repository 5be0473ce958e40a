"""Writes a basis in the two layouts that `sctop` uses."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from sctop_core.errors import InputError
from sctop_core.outputs import spreadsheet_text, written_atomically

if TYPE_CHECKING:
    from sctop_core.basis import Basis


def export_basis(basis: Basis, path: str | Path) -> None:
    """The suffix chooses: .h5ad is types x genes, and .csv is genes x types. Values are as the basis holds them."""
    path = Path(path).expanduser()
    if path.suffix not in (".h5ad", ".csv"):
        raise InputError(f"A basis is exported as .h5ad or .csv, not as {path.name}.")
    with written_atomically(path) as partial:
        if path.suffix == ".csv":
            basis.xi.rename(index=spreadsheet_text, columns=spreadsheet_text).to_csv(partial)
        else:
            _write_h5ad(basis, partial)


def _write_h5ad(basis: Basis, path: Path) -> None:
    from anndata import AnnData

    genes = basis.gene_list
    types = pd.DataFrame({"cell_type": basis.types}, pd.Index(basis.types, dtype=object), dtype=object)
    sizes = [entry["cells"] for entry in basis.summary()["types"]]
    if None not in sizes:
        types["Cell Count"] = sizes
    described = pd.DataFrame({"gene_ids": genes.stated_ids, "gene_symbols": genes.symbols}, genes.names, dtype=object)
    AnnData(basis.xi.to_numpy().T.copy(), obs=types, var=described).write_h5ad(path)
