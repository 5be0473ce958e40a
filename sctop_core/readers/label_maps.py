"""Tables that translate labels, as people save them."""

from pathlib import Path

from sctop_core.errors import ReadError
from sctop_core.readers.delimited import TextFile
from sctop_core.readers.failures import reading
from sctop_core.readers.files import checked_head
from sctop_core.readers.labels import tidy_text

_HEADINGS = ({"from", "old", "label", "source", "original", "query"}, {"to", "new", "type", "target", "reference"})
_HEADINGS_IN_ANY_ORDER = (("from", "to"), ("old", "new"), ("source", "target"))


def read_label_table(path: Path) -> dict[str, str | None] | None:
    """Two columns: a label, and what it becomes. A header is optional. None if the file is JSON instead."""
    with reading(path.name):
        checked_head(path)
        file = TextFile(path)
        if file.head[0][1].lstrip().startswith("{"):
            return None
        rows = [(number, [*map(tidy_text, fields)]) for number, fields in file.records()]
        top = next((at for at, (_, row) in enumerate(rows[: len(file.head)]) if _named_columns(row)), -1)
        header = rows[top][1] if top >= 0 else ["from", "to"]
        old, new = _named_columns(header)
        width = max(at for at, name in enumerate(header, 1) if name)
        mapping: dict[str, str | None] = {}
        for number, row in rows[top + 1 :]:
            if file.delimiter == " " or len(row) <= max(old, new) or any(row[width:]):
                raise ReadError(f"Line {number} needs two columns: a label, and what it becomes.")
            if mapping.setdefault(row[old], row[new] or None) != (row[new] or None):
                raise ReadError(f"It translates {row[old]!r} in two ways. Keep one.")
    return mapping


def _named_columns(row: list[str]) -> tuple[int, ...]:
    """Where a header has the labels and what they become. Empty for any other row."""
    names = [field.lower() for field in row]
    for pair in _HEADINGS_IN_ANY_ORDER:
        if set(pair) <= set(names):
            return tuple(map(names.index, pair))
    return (0, 1) if len(names) >= 2 and names[0] in _HEADINGS[0] and names[1] in _HEADINGS[1] else ()
