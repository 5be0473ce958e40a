"""A table as JSON."""

from typing import Any

from sctop_core.shapes import Row


def as_records(table: Any) -> list[Row]:
    """An object for each row, with None for what is missing. An index that has a name is its first field."""
    values = table.reset_index(drop=table.index.name is None).astype(object)
    return values.where(values.notna(), None).to_dict("records")
