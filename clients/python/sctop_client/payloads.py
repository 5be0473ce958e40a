"""Sorts keyword arguments into the parts of a request."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, TypeGuard

from sctop_core.errors import InputError
from sctop_core.shapes import Location

Json = dict[str, Any]
Answer = Mapping[str, Any]  # any of the shapes in `answers`
Progress = Callable[[str, float], None]

METADATA = ("description", "species", "tissue", "license", "citation")
READ_OPTIONS = ("layer", "genome", "orientation")


def given(fields: Json) -> Json:
    """Leaves out what is None, so that the server's defaults hold."""
    return {name: value for name, value in fields.items() if value is not None}


def split(fields: Json, names: Iterable[str]) -> tuple[Json, Json]:
    """The given fields among `names`, and all the others."""
    named = {name: fields[name] for name in names if name in fields}
    return given(named), {name: value for name, value in fields.items() if name not in named}


def jsonable(fields: Json) -> Json:
    """Users hand over NumPy numbers, pandas indexes and sets where JSON has numbers and lists."""

    def convert(value: Any) -> Any:
        if isinstance(value, Set):
            return sorted(value)
        if not hasattr(value, "tolist"):
            raise TypeError(f"it holds a {type(value).__name__}")
        return value.tolist()

    converted = {}
    for name, value in fields.items():
        try:
            converted[name] = json.loads(
                json.dumps(value, default=convert, allow_nan=False, ensure_ascii=False).encode()
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"`{name}` cannot be sent to the registry: {error}.") from None
    return converted


def is_location(data: object) -> TypeGuard[Location]:
    return isinstance(data, str | os.PathLike)


def is_in_bucket(data: object) -> bool:
    return isinstance(data, str) and data.startswith("s3://")
