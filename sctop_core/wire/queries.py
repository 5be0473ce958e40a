"""Cells to score: a head frame with their names and the genes, then a frame for each block of sparse rows."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sctop_core.errors import ReadError
from sctop_core.genes import GeneList
from sctop_core.readers import Dataset, from_rows
from sctop_core.rows import Array, Rows, check_indices
from sctop_core.wire.frames import (
    Frame,
    Json,
    Source,
    decode_table,
    decoding,
    encode_frame,
    encode_table,
    json_array,
    parse_json,
    read_frames,
)


def encode_head(data: Dataset, cells: Array | slice, columns: Sequence[str], options: Json) -> list[bytes]:
    """Introduces the `cells` of `data`, whose blocks must follow."""
    table = pd.DataFrame({name: data.column(name).array[cells] for name in columns})
    described, arrays = encode_table(table)
    names = {"genes": _encode_genes(data.gene_list), "cells": json_array(data.cells[cells].tolist())}
    return encode_frame({"options": options, "origin": data.origin, "columns": described}, names | arrays)


def encode_block(rows: Rows) -> list[bytes]:
    """Counts travel in 4 bytes an entry instead of 8. Nothing is rounded."""
    indices = rows.indices
    if rows.n_genes <= 2**16:
        check_indices(indices, rows.n_genes)  # narrowing could wrap a bad index into range
        indices = indices.astype(np.uint16)
    with np.errstate(invalid="ignore"):
        counts = rows.values.astype(np.uint16)
    values = counts if np.array_equal(counts, rows.values) else rows.values
    return encode_frame({}, {"indptr": rows.indptr, "indices": indices, "values": values})


def write_query(data: Dataset, columns: Sequence[str], path: Path) -> None:
    """Saves cells that are in memory as a file that can be uploaded. The same cells give the same bytes."""
    with path.open("wb") as file:
        file.writelines(encode_head(data, slice(None), columns, {}))
        for start, stop in data.chunks():
            file.writelines(encode_block(data.rows(start, stop)))


def query_options(source: Source) -> Any:
    with decoding():
        return next(read_frames(source)).header.get("options", {})


def read_query(source: Source) -> Dataset:
    with decoding():
        head, *blocks = read_frames(source)
        genes = _decode_genes(head.arrays["genes"].read().tobytes())
        rows = _Blocks(blocks, len(genes))
        names = parse_json(head.arrays["cells"].read().tobytes()) if "cells" in head.arrays else None
        cells = _name_cells(names, len(rows.indptr) - 1)
        origin = _check_origin(head.header["origin"]) if "origin" in head.header else None
        return from_rows(rows, genes, cells, decode_table(head, cells), origin=origin)


def query_from_lists(
    genes: Sequence[str],
    values: Sequence[Sequence[float]],
    indices: Sequence[Sequence[int]] | None,
    cells: Sequence[str] | None,
    columns: dict[str, list[Any]],
) -> Dataset:
    """Takes a list of values for each cell: one for each gene, or one for each of the cell's `indices` into genes."""
    lengths = [len(row) for row in values]
    expected = [len(genes)] * len(values) if indices is None else [len(row) for row in indices]
    if lengths != expected:
        each = f"each of the {len(genes):,} genes" if indices is None else "each of its `indices`"
        raise ReadError(f"`values` needs a list for each cell, with one number for {each}.")
    if indices is None:
        rows = Rows.from_dense(np.array(values, np.float64))
    else:
        flat_indices = np.concatenate([np.array(row, np.int64) for row in indices])
        flat_values = np.concatenate([np.array(row, np.float64) for row in values])
        rows = Rows.of(np.cumsum([0, *lengths]), flat_indices, flat_values, len(genes))
    names = _name_cells(cells, len(rows))
    for name, column in columns.items():
        if len(column) != len(rows):
            raise ReadError(f"The column {name!r} has {len(column):,} values for {len(rows):,} cells. Give one each.")
    return from_rows(rows, genes, names, pd.DataFrame(columns, index=names) if columns else None)


class _Blocks:
    """The rows of many frames, read and widened on demand."""

    def __init__(self, frames: list[Frame], n_genes: int) -> None:
        self.n_genes = n_genes
        self._entries = [(frame.arrays["indices"], frame.arrays["values"]) for frame in frames]
        lengths = []
        for frame, (indices, values) in zip(frames, self._entries, strict=True):
            indptr = frame.arrays["indptr"].read().astype(np.int64)
            lengths.append(np.diff(indptr))
            if indptr[0] != 0 or not indptr[-1] == indices.length == values.length or (lengths[-1] < 0).any():
                raise ValueError("a block's indptr does not fit its entries")
        self.indptr = np.cumsum(np.concatenate([[0], *lengths]))
        self._first_rows = np.cumsum([0, *map(len, lengths)])

    def slice(self, start: int, stop: int) -> Rows:
        first_block = min(int(np.searchsorted(self._first_rows, start, "right")), len(self._entries)) - 1
        parts = []
        for block in range(first_block, len(self._entries)):
            first_row, end_row = self._first_rows[block : block + 2]
            indptr = self.indptr[max(start, first_row) : min(stop, end_row) + 1] - self.indptr[first_row]
            indices, values = (span.read(int(indptr[0]), int(indptr[-1])) for span in self._entries[block])
            parts.append(Rows.of(indptr - indptr[0], indices, values, self.n_genes))
            if stop <= end_row:
                break
        return parts[0] if len(parts) == 1 else Rows.concat(parts)


@lru_cache(maxsize=8)
def _encode_genes(genes: GeneList) -> Array:
    return json_array(genes.to_json())


@lru_cache(maxsize=8)
def _decode_genes(text: bytes) -> GeneList | tuple[str, ...]:
    """Plain names are cleaned like a file's. A gene list was cleaned by the sender."""
    genes = parse_json(text)
    return GeneList.from_json(genes) if isinstance(genes, dict) else tuple(map(str, genes))


def _name_cells(names: Sequence[str] | None, n_cells: int) -> pd.Index:
    if names is not None and len(names) != n_cells:
        raise ReadError(f"`cells` has {len(names):,} names for {n_cells:,} rows. Give one each, or none.")
    if n_cells == 0:
        raise ReadError("The query has no cells. Send at least one row.")
    return pd.Index([str(name) for name in (range(n_cells) if names is None else names)])


def _check_origin(origin: Json) -> Json:
    if origin["kind"] not in ("counts", "normalised", "log") or not all(isinstance(n, str) for n in origin["notes"]):
        raise ValueError("the origin is not a reader's")
    return {key: origin[key] for key in ("name", "format", "matrix", "kind", "dropped", "notes")}
