"""Loom files, versions 2 and 3: genes x cells, with their names among the row and column attributes."""

import html
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from sctop_core.compute.rows import Array
from sctop_core.readers.contents import Contents, Layer, Table, plain_name
from sctop_core.readers.elements import is_group, read_whole
from sctop_core.readers.features import ID_COLUMNS, SYMBOL_COLUMNS
from sctop_core.readers.hdf5 import Hdf5Array
from sctop_core.readers.regroup import from_chunked

_CELL_NAMES = ("cellid", "obsnames", "cellname", "cellnames", "barcode", "barcodes", "cell", "index")
_GENE_NAMES = ("gene", "varnames", *SYMBOL_COLUMNS, *ID_COLUMNS, "index")


def read_loom(file: Any) -> Contents:
    nodes = {"X": file["matrix"], **file.get("layers", {})}
    matrices = {name: from_chunked(Hdf5Array(node), transposed=True) for name, node in nodes.items()}
    n_cells, n_genes = matrices["X"].shape
    features = _table(file["row_attrs"], _GENE_NAMES, n_genes)
    layers = {name: Layer(matrix, features) for name, matrix in matrices.items()}
    return Contents("loom", _table(file["col_attrs"], _CELL_NAMES, n_cells), layers)


def _table(group: Any, index_names: Sequence[str], length: int) -> Table:
    arrays = {name: Hdf5Array(node) for name, node in group.items() if not is_group(node)}
    loaders = {name: partial(_attribute, array) for name, array in arrays.items() if array.shape == (length,)}
    named = {plain_name(name): name for name in loaders}
    index = next((loaders.pop(named[name]) for name in index_names if name in named), partial(np.arange, length))
    return Table(cache(index), loaders)


def _attribute(array: Hdf5Array) -> Array:
    values = read_whole(array)
    # Version 2 stores ASCII, with XML entities for other characters.
    return np.array([html.unescape(text) for text in values], dtype=object) if array.dtype.kind == "S" else values
