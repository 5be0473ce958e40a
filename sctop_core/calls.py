"""From scores to calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from sctop_core.rows import Array

STATUSES = ("ok", "unspecified", "empty", "novel")
OK, UNSPECIFIED, EMPTY, NOVEL = range(4)


@dataclass(frozen=True)
class Calls:
    """One value for each cell. Types are positions, and -1 for an empty cell. Of tied types, the first wins."""

    status: Array
    best: Array
    score: Array
    runner_up: Array
    margin: Array
    confidence: Array

    @classmethod
    def of(cls, scores: Array, tau: float) -> Self:
        cells, others = np.arange(len(scores)), scores.copy()
        best = scores.argmax(axis=1)
        others[cells, best] = -np.inf
        runner_up = others.argmax(axis=1)
        score = scores[cells, best]
        margin = score - scores[cells, runner_up]
        empty = np.isnan(score)
        best[empty] = runner_up[empty] = -1
        status = np.where(empty, EMPTY, np.where(score < tau, UNSPECIFIED, OK))
        return cls(status, best, score, runner_up, margin, np.full(len(scores), np.nan, np.float32))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def frame(self, index: pd.Index, types: list[str], ontology_ids: Mapping[str, str]) -> pd.DataFrame:
        """Plain text, not categories: those refuse to be compared with a user's own column of labels."""
        label = np.where(self.status == OK, self.best, -1)

        def named(names: Sequence[str | None], positions: Array) -> pd.Series:
            return pd.Series(np.array([*names, None], object)[positions], index, object, copy=False)

        columns = {
            "label": named(types, label),
            "status": named(STATUSES, self.status),
            "best": named(types, self.best),
            "score": self.score,
            "runner_up": named(types, self.runner_up),
            "margin": self.margin,
            "confidence": self.confidence,
        }
        if ontology_ids:
            columns["ontology_id"] = named([ontology_ids.get(name) for name in types], label)
        return pd.DataFrame(columns, index, copy=False)
