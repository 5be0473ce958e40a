"""Cell Ranger's output of any version: its .h5 files, and Matrix Market files with their barcodes and features."""

import io
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import pandas as pd

from sctop_core.errors import ReadError
from sctop_core.genes.names import STABLE_ID, probe
from sctop_core.readers.contents import Contents, Layer, Table
from sctop_core.readers.delimited import TextFile, column_names
from sctop_core.readers.elements import is_group, read_whole
from sctop_core.readers.features import choose_genome, is_numbering
from sctop_core.readers.folders import name_file
from sctop_core.readers.hdf5 import Hdf5Array
from sctop_core.readers.matrices import Csr
from sctop_core.readers.packed import open_stream
from sctop_core.readers.regroup import Entries, regrouped

_BYTES_PER_ENTRY = 12
_MAX_LINE = 2**16
_MAX_FEATURE_TYPES = 8


def matrix_groups(file: Any) -> list[str]:
    """`matrix` since version 3, and before that one group for each genome."""
    return [name for name, node in file.items() if node and is_group(node) and {"barcodes", "indptr"} <= set(node)]


def read_cellranger_h5(file: Any, genome: str | None) -> Contents:
    groups = matrix_groups(file)
    group = file["matrix" if "matrix" in groups else choose_genome(groups, genome)]

    def loader(name: str) -> Any:
        return cache(lambda: read_whole(Hdf5Array(group[name])))

    if "features" in group:
        extras = [name for name in ("id", "feature_type", "genome") if name in group["features"]]
        features = Table(loader("features/name"), {name: loader(f"features/{name}") for name in extras})
    else:
        features = Table(loader("gene_names"), {"id": loader("genes")})
    n_features, n_cells = map(int, loader("shape")())
    indptr, indices, values = (Hdf5Array(group[name]) for name in ("indptr", "indices", "data"))
    layer = Layer(Csr(indptr, indices, values, (n_cells, n_features)), features)
    return Contents("Cell Ranger h5", Table(loader("barcodes")), {"X": layer})


def read_cellranger_mtx(path: Path, orientation: str | None) -> Contents:
    with open_stream(path) as stream:
        height, width, _ = _read_sizes(stream)
    genes, barcodes = (_read_rows(name_file(path, role)) for role in ("features", "barcodes"))
    # A name file may have a header line. Where both ways fit, Cell Ranger's own way is the default.
    shapes = [(width, height, True), (height, width, False)][:: -1 if orientation == "cells-by-genes" else 1]
    for n_cells, n_features, genes_first in shapes:
        if len(genes) - n_features in (0, 1) and len(barcodes) - n_cells in (0, 1):
            matrix = regrouped((n_cells, n_features), partial(_entries, path, genes_first))
            layer = Layer(matrix, _feature_table(*_frame(genes, n_features)))
            return Contents("Cell Ranger mtx", _cell_table(*_frame(barcodes, n_cells)), {"X": layer})
    raise ReadError(
        f"Its matrix is {height:,} x {width:,}, but its name files list {len(genes):,} features and "
        f"{len(barcodes):,} barcodes. Are all three from one sample?"
    )


def _read_rows(path: Path) -> list[list[str]]:
    file = TextFile(path)
    return [file.split(text) for _, text in file.lines()]


def _frame(rows: list[list[str]], count: int) -> tuple[pd.DataFrame, bool]:
    """The last `count` rows without a column of row numbers, and whether a header named the columns."""
    frame = pd.DataFrame(rows[len(rows) - count :], dtype=object)
    has_header = len(rows) > count
    header = [""] * frame.shape[1] + (rows[0] if has_header else [])
    frame.columns = column_names(header[len(header) - frame.shape[1] :])
    is_numbered = frame.shape[1] > 1 and is_numbering(frame.iloc[:, 0].tolist())
    return frame.iloc[:, int(is_numbered) :], has_header


def _cell_table(frame: pd.DataFrame, has_header: bool) -> Table:
    return Table.of(frame.iloc[:, 0].to_numpy(), frame.iloc[:, 1:] if has_header else None)


def _feature_table(frame: pd.DataFrame, has_header: bool) -> Table:
    """Without a header the columns are id, symbol and type, of which the first or the last two may be absent."""
    first, *others = (frame.iloc[:, at].fillna("").tolist() for at in range(min(3, frame.shape[1])))
    if has_header:
        return Table.of(first, frame)
    columns = {}
    if len(others) == 2 or (others and len(set(others[0])) <= min(_MAX_FEATURE_TYPES, len(first) // 2)):
        columns["feature_type"] = others.pop()
    if others:
        is_swapped = not any(map(STABLE_ID.search, probe(first))) and any(map(STABLE_ID.search, probe(others[0])))
        columns["id"], first = (others[0], first) if is_swapped else (first, others[0])
    return Table.of(first, pd.DataFrame(columns, dtype=object))


def _read_sizes(stream: IO[bytes]) -> tuple[int, int, int]:
    banner = stream.readline(_MAX_LINE).lower().split()
    if banner[2:] not in ([b"coordinate", field, b"general"] for field in (b"integer", b"real", b"double")):
        raise ReadError("Only general coordinate Matrix Market files of real numbers are read. Save it as h5ad.")
    while (line := stream.readline(_MAX_LINE)).startswith(b"%") or line.isspace():
        pass
    height, width, entries = map(int, line.split())
    return height, width, entries


def _entries(path: Path, genes_first: bool, size: int) -> Iterator[Entries]:
    """SciPy's parser is fast, but takes whole files: each block of lines is handed to it as a file of its own."""
    from scipy.io import mmread

    with open_stream(path) as stream:
        height, width, expected = _read_sizes(stream)
        found = 0
        while block := stream.read(size * _BYTES_PER_ENTRY):
            if not (block := (block + stream.readline(_MAX_LINE)).strip()):
                continue
            lines = block.count(b"\n") + 1
            header = f"%%MatrixMarket matrix coordinate real general\n{height} {width} {lines}\n".encode()
            part = mmread(io.BytesIO(b"".join([header, block, b"\n"])), spmatrix=False)
            found += lines
            yield Entries(part.col, part.row, part.data) if genes_first else Entries(part.row, part.col, part.data)
    if found != expected:
        raise ReadError(f"It announces {expected:,} entries but holds {found:,}: it is truncated. Copy it again.")
