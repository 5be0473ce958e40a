"""Writes a basis in the two layouts that `sctop` uses."""

from pathlib import Path

import pandas as pd

from sctop_core.errors import InputError
from sctop_core.files.atomic import written_atomically
from sctop_core.files.spreadsheet import spreadsheet_text
from sctop_core.genes import GeneList
from sctop_core.shapes import Location


def export_basis(xi: pd.DataFrame, genes: GeneList, sizes: list[int | None], path: Location) -> None:
    """The suffix chooses: .h5ad is types x genes, and .csv is genes x types. Values are as the basis holds them."""
    path = Path(path).expanduser()
    if path.suffix not in (".h5ad", ".csv"):
        raise InputError(f"A basis is exported as .h5ad or .csv, not as {path.name}.")
    with written_atomically(path) as partial:
        if path.suffix == ".csv":
            xi.rename(index=spreadsheet_text, columns=spreadsheet_text).to_csv(partial)
        else:
            _write_h5ad(xi, genes, sizes, partial)


def _write_h5ad(xi: pd.DataFrame, genes: GeneList, sizes: list[int | None], path: Path) -> None:
    from anndata import AnnData  # it takes longer to import than a file takes to score

    types = pd.DataFrame({"cell_type": list(xi.columns)}, xi.columns.astype(object), dtype=object)
    if None not in sizes:
        types["Cell Count"] = sizes
    described = pd.DataFrame({"gene_ids": genes.stated_ids, "gene_symbols": genes.symbols}, genes.names, dtype=object)
    AnnData(xi.to_numpy().T.copy(), obs=types, var=described).write_h5ad(path)
