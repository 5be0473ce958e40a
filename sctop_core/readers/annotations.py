"""Joins a second table of labels and groups to a data set's cells."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sctop_core.errors import ReadError
from sctop_core.genes.names import loose_spelling
from sctop_core.readers.contents import MISSING_TEXT, as_text
from sctop_core.readers.delimited import read_text_table
from sctop_core.readers.files import checked_head
from sctop_core.readers.labels import tidy_text

# Tried in turn: the ids as they are, then as R rewrites them, then without Cell Ranger's suffix for a single sample.
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    tidy_text,
    lambda cell: loose_spelling(cell.strip()),
    lambda cell: re.sub(r"(?<=[ACGT]{8})[-.]1$", "", cell.strip()),
)


def join_annotations(cells: pd.Index, annotations: Any) -> tuple[pd.DataFrame, int]:
    """The table's columns in the order of `cells`, and how many cells it lacks. Any column may hold the cell ids."""
    if isinstance(annotations, str | os.PathLike):
        path = Path(annotations).expanduser()
        checked_head(path)
        text = read_text_table(path)
        keys = [text.iloc[:, at] for at in range(text.shape[1])]
        table = text.apply(_numbers_if_plain)
    else:
        table = pd.DataFrame(annotations)
        keys = [table.index, *(table.iloc[:, at] for at in range(table.shape[1]))]
    if table.columns.has_duplicates:
        raise ReadError(f"It has two columns named {table.columns[table.columns.duplicated()][0]!r}. Rename one.")
    cell_ids, row_ids = _best_key(as_text(cells), [as_text(key) for key in keys])
    table = table.reset_index(drop=True)
    if cell_ids.equals(row_ids):
        return table, 0
    repeats = row_ids.duplicated()
    differing = repeats & ~table.set_index(row_ids).reset_index(names="\0").duplicated().to_numpy()
    if (conflicts := row_ids[differing & row_ids.isin(cell_ids)]).size:
        raise ReadError(f"Cell {conflicts[0]!r} has several rows that differ. Give each cell one row, or its own id.")
    positions = np.append(np.flatnonzero(~repeats), -1)[row_ids[~repeats].get_indexer(cell_ids)]
    return table.reindex(positions), int((positions < 0).sum())


def _best_key(cells: Sequence[str], keys: list[Sequence[str]]) -> tuple[pd.Index, pd.Index]:
    """The cells' and the rows' ids, from the column and in the spelling that name the most cells."""
    best, most = None, 0
    for spell in _SPELLINGS:
        spelt = pd.Index([spell(cell) for cell in cells], dtype=object)
        wanted = set(spelt)
        if best and len(wanted) < len(set(best[0])):
            continue  # this spelling would run different cells together
        for key in keys:
            if len(set(key)) > most and (found := len(wanted.intersection(map(spell, key)))) > most:
                best, most = (spelt, pd.Index([spell(row) for row in key], dtype=object)), found
            if best and most == len(wanted):
                return best
    if best is None:
        theirs = next((f" Its first row starts with {key[0]!r}." for key in keys if key), "")
        raise ReadError(f"None of its columns holds the data's cell ids, such as {cells[0]!r}.{theirs}")
    return best


def _numbers_if_plain(column: pd.Series) -> pd.Series:
    """Numbers can colour a plot. Labels such as 007, or 1.1 beside 1.10, have to stay text."""
    given = column.mask(column.isin(MISSING_TEXT))
    distinct = given.dropna().unique()
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9]|\.0)?(e[-+]?\d+)?", text) for text in distinct):
        return pd.to_numeric(given)
    return column
