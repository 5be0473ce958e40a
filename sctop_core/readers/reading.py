"""From whatever a user has to a `Dataset`."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from sctop_core.errors import InputError
from sctop_core.readers.annotations import join_annotations
from sctop_core.readers.contents import Contents
from sctop_core.readers.dataset import Dataset
from sctop_core.readers.failures import reading
from sctop_core.readers.features import read_features
from sctop_core.readers.files import checked_head, read_file
from sctop_core.readers.layers import choose_layer
from sctop_core.readers.matrices import Deferred
from sctop_core.readers.memory import read_anndata, read_frame
from sctop_core.readers.reopening import LocalCopy, OpenedFile, file_stamp
from sctop_core.readers.scales import Scale
from sctop_core.wire import MAGIC


def read(
    source: Any,
    *,
    layer: str | None = None,
    genome: str | None = None,
    orientation: str | None = None,
    annotations: Any = None,
    name: str | None = None,
) -> Dataset:
    """Opens a file, a folder, an AnnData or a DataFrame. Values are read later, a block of cells at a time.

    `layer` picks a matrix ("X", "raw" or a layer's name), `genome` one of several genomes, and `orientation`
    ("cells-by-genes" or "genes-by-cells") says which way a table lies. `annotations` is a file or DataFrame of further
    cell columns, joined on cell id. `name` stands for the source in messages and provenance.
    """
    name = name or source_name(source)
    with reading(name):
        found = open_source(source, genome, orientation)
        data = found if isinstance(found, Dataset) else to_dataset(found, name, layer, genome)
    if isinstance(source, Dataset) and layer not in (None, data.origin["matrix"]):
        raise InputError(f"This data set was opened on {data.origin['matrix']}. Pass layer={layer!r} to `read` itself.")
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser().absolute()
        original = source.original if isinstance(source, LocalCopy) else None
        data.file = OpenedFile(path, file_stamp(path), original, name, layer, genome, orientation)
    return annotated(data, annotations)


def annotated(data: Dataset, annotations: Any) -> Dataset:
    if annotations is None:
        return data
    cells = data.cells
    with reading("the annotations"):
        table, absent = join_annotations(cells, annotations)
    return data.with_columns(table, [f"The annotations have no row for {absent:,} of the cells."] if absent else [])


def source_name(source: Any) -> str:
    return Path(source).absolute().name if isinstance(source, str | os.PathLike) else f"the {type(source).__name__}"


def open_source(source: Any, genome: str | None, orientation: str | None) -> Contents | Dataset:
    """A data set where the choices of matrix and genes have been made already, and otherwise what there is."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if path.is_file() and checked_head(path).startswith(MAGIC):
            from sctop_core.wire.queries import read_query

            return read_query(path)
        return read_file(path, genome, orientation)
    if isinstance(source, pd.DataFrame):
        return read_frame(source, orientation)
    if hasattr(source, "var_names") and hasattr(source, "layers"):
        return read_anndata(source)
    raise InputError(f"Give a path, an AnnData or a DataFrame with gene names, not a {type(source).__name__}.")


def to_dataset(contents: Contents, name: str, layer: str | None, genome: str | None, *, quick: bool = False) -> Dataset:
    """`quick` judges the values without first regrouping a matrix that is not stored cell by cell."""
    chosen, scale = choose_layer(contents.layers, layer)
    matrix = contents.layers[chosen].matrix
    if isinstance(matrix, Deferred) and scale != Scale("counts") and not quick:
        matrix.load()  # only whole cells tell logs from small normalised values
        chosen, scale = choose_layer(contents.layers, layer)
    features = read_features(contents.layers[chosen].features, genome)
    notes = list(contents.notes)
    if layer is None and chosen != "X":
        notes.append(f"Used the matrix {chosen!r} ({scale.kind}). Choose another with --layer.")
    if features.dropped:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in features.dropped.items())
        notes.append(f"Left out {counts} features before ranking.")
    if features.summed:
        notes.append(f"Added {features.summed:,} repeated rows to the first row of the same gene.")
    origin: dict[str, Any] = {"name": name, "format": contents.format, "matrix": chosen, "kind": scale.kind}
    origin |= {"dropped": dict(features.dropped), "notes": notes}
    data = Dataset(contents.layers[chosen].matrix, scale, features, contents.cells, origin)
    data.scratch = contents.scratch
    return data
