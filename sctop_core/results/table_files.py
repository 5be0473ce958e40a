"""Writes results as CSV or Parquet, a part at a time. `about` is asked for after the last, when it is complete."""

import json
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import compute, csv, parquet

from sctop_core.compute.parallel import Runner
from sctop_core.files.spreadsheet import FORMULA, spreadsheet_text
from sctop_core.results.result import Result
from sctop_core.shapes import About

_NEEDS_QUOTES = r'[",;\t\r\n]'  # some spreadsheets also split at semicolons and tabs
_CSV_TASK_VALUES = 100_000
_ROW_GROUP_SCORES = 4_000_000


def write_csv(parts: Iterable[Result], about: Callable[[], About], path: Path) -> None:
    with path.open("wb") as file:
        for position, table in enumerate(map(_as_arrow, parts)):
            if position == 0:
                file.write(_csv_lines(table.slice(0, 0)))
            # Printing a score takes as long as computing it, so it is shared out too.
            step = max(1, _CSV_TASK_VALUES // table.num_columns)
            file.writelines(Runner().map(_csv_lines, [table.slice(row, step) for row in range(0, len(table), step)]))


def write_parquet(parts: Iterable[Result], about: Callable[[], About], path: Path) -> None:
    """`pandas.read_parquet(path).attrs["sctop"]` says what produced it."""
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


def _as_arrow(part: Result) -> Any:
    """Text is plain strings, so that every part has one schema even where a column is all missing."""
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
    for at, column in enumerate(table.columns):
        if _has_text(column, FORMULA):
            texts = [text and spreadsheet_text(text) for text in column.to_pylist()]
            table = table.set_column(at, table.field(at), pa.array(texts, pa.string()))
    # Arrow quotes all text or none, and shell tools read it best with none.
    columns = table.columns if len(table) else [pa.array(table.column_names)]
    quoting = "needed" if any(_has_text(column, _NEEDS_QUOTES) for column in columns) else "none"
    lines, options = pa.BufferOutputStream(), {"quoting_header": quoting, "quoting_style": quoting}
    csv.write_csv(table, lines, csv.WriteOptions(include_header=not len(table), **options))
    return lines.getvalue().to_pybytes()


def _has_text(column: Any, pattern: str) -> bool:
    return column.type == pa.string() and bool(
        compute.any(compute.match_substring_regex(column.unique(), pattern)).as_py()
    )
