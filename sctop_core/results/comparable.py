"""Makes two validations comparable, where one is of a labeller's labels and the other of the highest score."""

from collections.abc import Mapping
from typing import Any

from sctop_core.shapes import HighestScore


def like_with_like(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[HighestScore]:
    """Each one's own figures if they are of the same kind of call, and else those of the highest score."""
    are_alike = bool(old.get("highest_score")) == bool(new.get("highest_score"))
    return [(not are_alike and figures.get("highest_score")) or _own(figures) for figures in (old, new)]


def _own(figures: Mapping[str, Any]) -> HighestScore:
    f1 = {entry["type"]: entry["f1"] for entry in figures["per_type"] if entry["f1"] is not None}
    return {"top1": figures["top1"], "f1_macro": figures["f1_macro"], "f1": f1}
