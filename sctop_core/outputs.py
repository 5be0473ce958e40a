"""Writes results to CSV, Parquet and h5ad a part at a time, so that memory does not grow with the scores."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

from sctop_core.errors import InputError
from sctop_core.records import as_records
from sctop_core.temporary import TemporaryFolder

if TYPE_CHECKING:
    from sctop_core.result import Result

Json = dict[str, Any]
About = Callable[[], Json]  # asked after the last part, when a stream's is complete

# A spreadsheet runs text that starts like this, quoted or not. A signed number is harmless.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+\-]\d+(\.\d+)?$"
_NEEDS_QUOTES = r'[",;\t\r\n]'  # some spreadsheets also split at semicolons and tabs
_CSV_TASK_VALUES = 100_000
_ROW_GROUP_SCORES = 4_000_000
_GROUPS_SUMMARISED = 100
_GROUP_COLUMNS = ["cells", "label", "status", "best", "score", "runner_up"]
# HDF5 ignores bytes after a file's end. These tell our h5ad from a user's without h5py, which a client may lack.
_SCORES_MARK = b"sctop scores\n"


class Stream(Protocol):
    def __iter__(self) -> Iterator[Result]: ...

    @property
    def about(self) -> Json: ...


class Tally:
    """Passes a stream's parts on, and counts their calls."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._counts: dict[str, Counter[str]] = {"label": Counter(), "status": Counter()}
        self._groups: list[Json] | None = None

    def __iter__(self) -> Iterator[Result]:
        for part in self._stream:
            for column, counts in self._counts.items():
                counts += Counter(part.calls[column].value_counts().to_dict())
            if part.about["by"]:
                self._groups = as_records(part.table().head(_GROUPS_SUMMARISED)[_GROUP_COLUMNS])
            yield part

    def about(self) -> Json:
        return self._stream.about

    def summary(self) -> Json:
        """Its size does not grow with the number of cells."""
        about, statuses = self.about(), self._counts["status"]
        return {
            **{key: about[key] for key in ("provenance", "input", "gene_report", "notes", "controls", "by")},
            "cells": statuses.total(),
            "labels": dict(self._counts["label"].most_common()),
            "statuses": dict(statuses.most_common()),
            "first_groups": self._groups,
        }


@dataclass(frozen=True)
class Destination:
    path: Path
    format: str

    @classmethod
    def choose(cls, output: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]] = ()) -> Self:
        """Refuses before any work is done."""
        path = check_output(output, [f".{format}" for format in WRITERS], inputs)
        if _holds_other_data(path):
            raise InputError(
                f"{str(path)!r} holds other data, which the scores would replace. Choose another name. "
                "To add scores to an AnnData, use `result.annotate(adata)` in Python."
            )
        return cls(path, path.suffix.lower()[1:])

    def write(self, stream: Stream) -> Json:
        def write_parts(path: Path) -> Json:
            WRITERS[self.format](tally, tally.about, path)
            return tally.summary()

        tally = Tally(stream)
        return self.fill(write_parts)

    def fill(self, write: Callable[[Path], Json]) -> Json:
        """`write` makes the file and returns its summary, which goes beside a CSV so that the CSV stays plain."""
        with written_atomically(self.path) as partial:
            summary = write(partial)
            if self.format == "csv":
                with written_atomically(self.path.with_name(f"{self.path.name}.provenance.json")) as beside:
                    beside.write_text(json.dumps(summary, indent=2) + "\n")
        return {**summary, "output": str(self.path)}


def check_output(
    output: str | os.PathLike[str], suffixes: list[str], inputs: Iterable[str | os.PathLike[str]] = ()
) -> Path:
    path = Path(output).expanduser()
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot tell a format from the name {path.name!r}. End it in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path.name}: there is no folder {str(path.parent)!r}. Create it first.")
    if path.is_dir():
        raise InputError(f"Cannot write {str(path)!r}: it is a folder. Choose another name.")
    for source in (Path(source).expanduser() for source in inputs):
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"{str(path)!r} is an input, and would be overwritten. Choose another name.")
    return path


@contextmanager
def written_atomically(path: Path) -> Iterator[Path]:
    """A path to write to, which replaces `path` if all goes well. A file that it replaces keeps its permissions."""
    path = path.resolve()
    try:
        with TemporaryFolder(path.parent) as folder:
            partial = folder / path.name
            partial.touch(path.stat().st_mode & 0o777 if path.exists() else 0o666)
            yield partial
            with partial.open("r+b") as file:  # Windows flushes only a file that is open for writing
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from error


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell. A leading apostrophe keeps a spreadsheet from running it as a formula."""
    return f"'{text}" if re.match(_FORMULA, text) and not re.match(_NUMBER, text) else text


def write_csv(parts: Iterable[Result], about: About, path: Path) -> None:
    from sctop_core.parallel import Runner

    with path.open("wb") as file:
        for position, table in enumerate(map(_as_arrow, parts)):
            if position == 0:
                file.write(_csv_lines(table.slice(0, 0)))
            # Printing a score takes as long as computing it, so it is shared out too.
            step = max(1, _CSV_TASK_VALUES // table.num_columns)
            file.writelines(Runner().map(_csv_lines, [table.slice(row, step) for row in range(0, len(table), step)]))


def write_parquet(parts: Iterable[Result], about: About, path: Path) -> None:
    """`pandas.read_parquet(path).attrs["sctop"]` says what produced it."""
    import pyarrow as pa
    from pyarrow import parquet

    tables = map(_as_arrow, parts)
    first = next(tables)
    repetitive = [field.name for field in first.schema if field.type == pa.string()][1:]
    with parquet.ParquetWriter(path, first.schema, use_dictionary=repetitive, store_schema=False) as writer:
        group: list[Any] = []
        for table in chain([first], tables):
            if sum(map(len, group)) * table.num_columns >= _ROW_GROUP_SCORES:
                writer.write_table(pa.concat_tables(group))
                group = []
            group.append(table)
        writer.write_table(pa.concat_tables(group))
        writer.add_key_value_metadata({"PANDAS_ATTRS": json.dumps({"sctop": about()})})


def write_h5ad(parts: Iterable[Result], about: About, path: Path) -> None:
    """Holds what `annotate` adds to an AnnData, with the scores also as X and the types as its variables."""
    import h5py
    import pandas as pd
    from anndata.io import write_elem

    from sctop_core.result import obs_columns, uns_entry

    with h5py.File(path, "w") as file:
        calls: list[pd.DataFrame] = []
        for part in parts:
            n_cells, n_types = part.scores.shape
            if not calls:
                chunks = (max(1, 2**15 // n_types), n_types)
                scores = file.create_dataset("X", (0, n_types), "float32", maxshape=(None, n_types), chunks=chunks)
            scores.resize(len(scores) + n_cells, axis=0)
            scores[len(scores) - n_cells :] = part.scores.to_numpy()
            calls.append(part.calls)
        types = list(part.scores.columns)
        # pandas' own text type would be stored in a form that AnnData before 0.11 cannot read.
        obs = obs_columns(pd.concat(calls))
        write_elem(file, "obs", obs.set_axis(obs.index.astype(object)))
        write_elem(file, "var", pd.DataFrame(index=pd.Index(types, dtype=object)))
        write_elem(file, "uns", {"sctop": uns_entry(about(), types)})
        write_elem(file, "obsm", {})
        file["obsm/X_sctop"] = scores  # a hard link: the values are stored once
        scores.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
    with path.open("ab") as ending:
        ending.write(_SCORES_MARK)


WRITERS = {"csv": write_csv, "parquet": write_parquet, "h5ad": write_h5ad}


def _holds_other_data(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        is_hdf5 = file.read(4) == b"\x89HDF"
        file.seek(max(0, path.stat().st_size - len(_SCORES_MARK)))
        return is_hdf5 and file.read() != _SCORES_MARK


def _as_arrow(part: Result) -> Any:
    """Text is plain strings, so that every part has one schema even where a column is all missing."""
    import pyarrow as pa

    table = part.table()
    columns = {table.index.name: table.index, **dict(table.items())}
    return pa.table(
        {
            name: pa.array(column, from_pandas=True).cast(pa.string())
            if column.dtype.kind == "O"
            else pa.array(column.to_numpy(), from_pandas=True)
            for name, column in columns.items()
        }
    )


def _csv_lines(table: Any) -> bytes:
    """The rows, or the header of a table that has none."""
    import pyarrow as pa
    from pyarrow import csv

    for at, column in enumerate(table.columns):
        if _has_text(column, _FORMULA):
            texts = [text and spreadsheet_text(text) for text in column.to_pylist()]
            table = table.set_column(at, table.field(at), pa.array(texts, pa.string()))
    # Arrow quotes all text or none, and shell tools read it best with none.
    columns = table.columns if len(table) else [pa.array(table.column_names)]
    quoting = "needed" if any(_has_text(column, _NEEDS_QUOTES) for column in columns) else "none"
    lines, options = pa.BufferOutputStream(), {"quoting_header": quoting, "quoting_style": quoting}
    csv.write_csv(table, lines, csv.WriteOptions(include_header=not len(table), **options))
    return lines.getvalue().to_pybytes()


def _has_text(column: Any, pattern: str) -> bool:
    import pyarrow as pa
    from pyarrow import compute

    return column.type == pa.string() and bool(
        compute.any(compute.match_substring_regex(column.unique(), pattern)).as_py()
    )
