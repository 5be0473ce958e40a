"""Reads single elements of an HDF5 file or a zarr store, as any release of AnnData wrote them."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from sctop_core.checks.limits import MAX_BLOCK_BYTES, check_limit
from sctop_core.compute.rows import Array
from sctop_core.errors import ReadError
from sctop_core.readers.contents import Contents, Layer, Table, as_text, layer_name
from sctop_core.readers.matrices import Csr, Matrix
from sctop_core.readers.regroup import from_chunked, from_csc

# Checks a stored array, and wraps it in something that slices into NumPy arrays.
OpenArray = Callable[[Any], Any]


def read_whole(array: Any) -> Array:
    """With bytes decoded."""
    size = math.prod(array.shape) * array.dtype.itemsize
    check_limit(size, 4 * MAX_BLOCK_BYTES, "bytes in one annotation", "Split the file.")
    return decoded(np.asarray(array[()]))


def decoded(values: Array) -> Array:
    if values.dtype.kind not in "SOUT":
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    texts = values.ravel().tolist()
    if texts and isinstance(texts[0], bytes):  # HDF5's strings end at a NUL, so none holds one
        texts = b"\0".join(texts).decode(errors="replace").split("\0")
    return np.array(texts, dtype=object).reshape(values.shape)


def is_group(node: Any) -> bool:
    return not hasattr(node, "dtype")


def _attribute(node: Any, name: str, default: Any = None) -> Any:
    value = node.attrs.get(name, default)
    return value.decode() if isinstance(value, bytes) else value


class AnnDataStore:
    """Touches only the matrices and the `obs` and `var` tables, so a broken `uns` or `obsm` does no harm."""

    def __init__(self, root: Any, open_array: OpenArray) -> None:
        self._root, self._open = root, open_array

    def contents(self, format_name: str) -> Contents:
        root = self._root
        features = self.table(root["var"])
        prefix = "raw." if "raw.X" in root else "raw/"  # the former before AnnData 0.7
        raw = self.matrix(root.get(f"{prefix}X"))
        nodes = {"X": root.get("X")}
        stored = self._members(root["layers"]) if "layers" in root else {}
        nodes |= {layer_name(name, bool(raw)): root["layers"][stored[name]] for name in sorted(stored)}
        layers = {name: Layer(matrix, features) for name, node in nodes.items() if (matrix := self.matrix(node))}
        if raw:
            layers["raw"] = Layer(raw, self.table(root[f"{prefix}var"]).with_columns_of(features))
        return Contents(format_name, self.table(root["obs"]), layers)

    def matrix(self, node: Any) -> Matrix | None:
        if node is None or _attribute(node, "encoding-type") == "null":
            return None
        if not is_group(node):
            return from_chunked(self._open(node))
        layout = _attribute(node, "encoding-type") or _attribute(node, "h5sparse_format", "")
        if layout[:3] not in ("csr", "csc"):
            return None
        cells, features = map(int, _attribute(node, "shape", _attribute(node, "h5sparse_shape")))
        indptr, indices, values = (self._open(node[part]) for part in ("indptr", "indices", "data"))
        return (Csr if layout[:3] == "csr" else from_csc)(indptr, indices, values, (cells, features))

    def table(self, node: Any) -> Table:
        if not is_group(node):
            return self._record_table(node)
        if "df:shape" in node.attrs:  # AnnData 0.14 can number the columns, so that any text can name one
            names = self._names(node, "df:columns", "columns")
            columns = [(name, f"column_{position}") for position, name in enumerate(names)]
            if "df:index" not in node.attrs:
                raise ReadError("Its cells or genes have no names. Save it with AnnData.")
            _, index = columns.pop(int(node.attrs["df:index"]))
        else:
            columns = [(name, name) for name in self._names(node, "column-order")]
            index = _attribute(node, "_index", "_index")
        loaders = {name: partial(self._column, node, key) for name, key in columns}
        read_index = partial(self._column, node, index)
        return Table(cache(read_index), loaders, read_index)

    def _members(self, group: Any) -> dict[str, str]:
        """The key under which each name is stored."""
        if _attribute(group, "encoding-version") != "0.2.0":
            return {name: name for name in group}
        return {name: f"item_{position}" for position, name in enumerate(self._names(group, "dict:keys", "keys"))}

    def _names(self, group: Any, attribute: str, array: str | None = None) -> tuple[str, ...]:
        """A list too long for the attribute lies in the array."""
        stored = self._read(group[array]) if array and attribute not in group.attrs else group.attrs.get(attribute, [])
        return as_text(decoded(np.asarray(stored, dtype=object)).ravel())

    def _column(self, table: Any, name: str, rows: slice | None = None) -> Any:
        node = table[name]
        if not is_group(node):
            values = self._read(node, rows)
            if "categories" in node.attrs:  # before AnnData 0.8
                return _categorical(values, self._read(table[node.attrs["categories"]]))
            return values
        if "codes" in node:
            return _categorical(self._read(node["codes"], rows), self._column(node, "categories"))
        if "mask" in node:
            values, missing = self._read(node["values"], rows), self._read(node["mask"], rows)
            return pd.Series(pd.array(values)).mask(missing).array if missing.any() else values
        raise ReadError(f"Its column {name!r} is stored in an unknown way. Save it as text or numbers.")

    def _record_table(self, node: Any) -> Table:
        """Before AnnData 0.7, a table was one array of records, with its categories in `uns`."""
        records = cache(partial(self._read, node))

        def column(name: str) -> Any:
            values, categories = decoded(records()[name]), self._root.get(f"uns/{name}_categories")
            return values if categories is None else _categorical(values, self._read(categories).ravel())

        index, *names = node.dtype.names
        return Table(partial(column, index), {name: partial(column, name) for name in names})

    def _read(self, node: Any, rows: slice | None = None) -> Array:
        return read_whole(self._open(node)) if rows is None else decoded(np.asarray(self._open(node)[rows]))


def _categorical(codes: Array, categories: Any) -> pd.Categorical:
    # R's writers may repeat a category or list a missing one, which pandas does not allow.
    renumbered, distinct = pd.factorize(np.asarray(categories))
    return pd.Categorical.from_codes(np.append(renumbered, -1)[np.maximum(codes, -1)], distinct)
