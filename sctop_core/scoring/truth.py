"""Reads the known types of labelled cells, for validation and as controls."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from sctop_core.checks.names import listed, require_known
from sctop_core.compute.rows import Array
from sctop_core.errors import InputError
from sctop_core.scoring.alignment import Query


def true_types(query: Query, label: str, label_map: Mapping[str, str | None]) -> tuple[Array, dict[str, int]]:
    """Each cell's type as a position in the basis or -1, and the cells of each label that the basis lacks."""
    types, labels = query.projection.axes.types, query.data.labels(label)
    require_known(filter(None, label_map.values()), types, "type")
    names = [label_map.get(name, name) for name in labels.categories]
    position: dict[str | None, int] = {name: index for index, name in enumerate(types)}
    truth = np.array([*(position.get(name, -1) for name in names), -1])[labels.codes]
    if (truth < 0).all():
        raise InputError(
            f"No label in {label!r} ({listed(labels.categories)}) is a type of the basis ({listed(types)}). "
            "Give a label map."
        )
    absent: Counter[str] = Counter()
    for name, cells in zip(names, labels.value_counts(), strict=True):
        if name and cells and name not in position:
            absent[name] += int(cells)
    return truth, dict(absent)
