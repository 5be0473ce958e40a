"""Calls as the table that users get."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sctop_core.compute.rows import Array
from sctop_core.model.calls import OK, STATUSES, Calls


def call_table(calls: Calls, index: pd.Index, types: list[str], ontology_ids: Mapping[str, str]) -> pd.DataFrame:
    """Plain text, not categories: those refuse to be compared with a user's own column of labels."""
    label = np.where(calls.status == OK, calls.best, -1)

    def named(names: Sequence[str | None], positions: Array) -> pd.Series:
        return pd.Series(np.array([*names, None], object)[positions], index, object, copy=False)

    columns = {
        "label": named(types, label),
        "status": named(STATUSES, calls.status),
        "best": named(types, calls.best),
        "score": calls.score,
        "runner_up": named(types, calls.runner_up),
        "margin": calls.margin,
        "confidence": calls.confidence,
    }
    if ontology_ids:
        columns["ontology_id"] = named([ontology_ids.get(name) for name in types], label)
    return pd.DataFrame(columns, index, copy=False)
