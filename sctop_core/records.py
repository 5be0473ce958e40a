"""A table as JSON."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def as_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """An object for each row, with None for what is missing. An index that has a name is its first field."""
    values = table.reset_index(drop=table.index.name is None).astype(object)
    return values.where(values.notna(), None).to_dict("records")
