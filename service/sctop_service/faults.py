"""Puts Pydantic's validation errors in a sentence, without the values, which may be secret or huge."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

_MOST_SHOWN = 5


def describe_faults(
    faults: Sequence[Mapping[str, Any]], name: Callable[[Sequence[str | int]], object] = lambda place: place[0]
) -> str:
    """`name` says what users call the place of a fault."""
    messages = ((name(fault["loc"]), fault["msg"].removeprefix("Value error, ")) for fault in faults[:_MOST_SHOWN])
    return "; ".join(f"{place}: {message.rstrip('.')}" for place, message in messages) + "."
