"""Tables that translate labels, as people save them."""

from pathlib import Path

from sctop_core.errors import ReadError
from sctop_core.readers.delimited import TextFile
from sctop_core.readers.failures import reading
from sctop_core.readers.files import checked_head
from sctop_core.readers.labels import tidy_text

_HEADINGS = ({"from", "old", "label", "source", "original", "query"}, {"to", "new", "type", "target", "reference"})


def read_label_table(path: Path) -> dict[str, str | None] | None:
    """Two columns: a label, and what it becomes. A header is optional. None if the file is JSON instead."""
    with reading(path.name):
        checked_head(path)
        file = TextFile(path)
        if file.head[0][1].lstrip().startswith("{"):
            return None
        rows = [(number, [*map(tidy_text, fields)]) for number, fields in file.records()]
        headers = [at for at, (_, row) in enumerate(rows[: len(file.head)]) if _is_header(row)]
        mapping: dict[str, str | None] = {}
        for number, row in rows[headers[0] + 1 :] if headers else rows:
            if file.delimiter == " " or len(row) < 2 or any(row[2:]):
                raise ReadError(f"Line {number} needs two columns: a label, and what it becomes.")
            if mapping.setdefault(row[0], row[1] or None) != (row[1] or None):
                raise ReadError(f"It translates {row[0]!r} in two ways. Keep one.")
    return mapping


def _is_header(row: list[str]) -> bool:
    return len(row) >= 2 and all(field.lower() in names for field, names in zip(row, _HEADINGS, strict=False))
