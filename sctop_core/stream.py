"""Turns scored chunks into results that name what produced them."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sctop_core.about import About, combined
from sctop_core.calls import STATUSES
from sctop_core.controls import Controls, controls_of, percentile_of_best
from sctop_core.errors import InputError
from sctop_core.explain import explain
from sctop_core.explanation import Explanation
from sctop_core.groups import score_groups
from sctop_core.parallel import Progress, Runner
from sctop_core.query import Query, align_controls
from sctop_core.readers import Dataset, read
from sctop_core.result import Result
from sctop_core.scoring import Scored, score_cells

if TYPE_CHECKING:
    from sctop_core.basis import Basis

_SCORES_PER_PART = 500_000


class ScoreStream:
    """A query's results, part by part, in flat memory. `about` is complete once the last part was taken."""

    def __init__(
        self,
        basis: Basis,
        query: Any,
        *,
        by: str | None = None,
        tau: float | None = None,
        orthologs: bool = False,
        controls: Any = None,
        controls_label: str | None = None,
        percentile: bool = False,
        progress: Progress | None = None,
        executor: Executor | None = None,
        **read_options: Any,
    ) -> None:
        self._basis, self._by, self._percentile = basis, by, percentile or controls is not None
        self._query = basis.prepare(query, orthologs=orthologs, **read_options)
        self._runner = Runner(executor, progress).during("Scoring", 0, 1)
        self._tau = basis.tau if tau is None else float(tau)
        if not np.isfinite(self._tau):
            raise InputError(f"tau must be a finite number, such as 0.1, not {tau}.")
        if controls is None and controls_label is not None:
            raise InputError("A label column for controls needs the control cells too.")
        own_controls = None if controls is None else self._score_controls(read(controls), controls_label, orthologs)
        self._parts: list[About] = []
        self._common: About = {
            "provenance": basis.identity | {"tau": self._tau},
            "input": self._query.data.origin,
            "gene_report": self._query.alignment.report,
            "controls": basis.controls if own_controls is None else own_controls,
            "by": by,
        }

    @property
    def about(self) -> About:
        return combined(self._parts or [self._about(np.zeros(0, int), 0, [])])

    def __iter__(self) -> Iterator[Result]:
        return self._results(_SCORES_PER_PART)

    def whole(self) -> Result:
        [result] = self._results(np.inf)
        return result

    def _results(self, part_size: float) -> Iterator[Result]:
        self._parts = []
        if self._by is not None:
            groups = score_groups(self._query, self._by, self._tau, self._runner)
            yield self._result(groups.pooled, groups.names, groups.members)
            return
        data, start, stop = self._query.data, 0, 0
        waiting: list[Scored] = []
        for chunk in score_cells(self._query, self._tau, self._runner):
            waiting.append(chunk)
            stop += len(chunk.scores)
            if stop == data.shape[0] or (stop - start) * chunk.scores.shape[1] >= part_size:
                yield self._result(Scored.concat(waiting), data.cell_ids(start, stop), {})
                waiting, start = [], stop

    def _result(self, scored: Scored, index: pd.Index, more_calls: dict[str, Any]) -> Result:
        calls = scored.calls.frame(index, self._basis.types, self._basis.ontology_ids)
        if self._percentile:
            placed = percentile_of_best(
                scored.calls.score, scored.calls.best, self._basis.types, self._common["controls"]
            )
            more_calls = {"percentile": placed} | more_calls
        if more_calls:
            calls = pd.concat([calls, pd.DataFrame(more_calls, index)], axis=1)
        self._parts.append(self._about(scored.calls.status, int(scored.shallow.sum()), index[scored.thinned].tolist()))
        scores = pd.DataFrame(scored.scores, index, self._basis.types, copy=False)
        return Result(scores, calls, combined(self._parts[-1:]), _LocalSource(self._basis, self._query))

    def _about(self, statuses: Any, shallow: int, thinned: list[str]) -> About:
        counts = np.bincount(statuses, minlength=len(STATUSES)).tolist()
        totals = {"rows": len(statuses), "shallow": shallow, **dict(zip(STATUSES, counts, strict=True))}
        return self._common | {"totals": totals, "thinned": thinned}

    def _score_controls(self, data: Dataset, label: str | None, orthologs: bool) -> Controls:
        """On the query's genes, or the two would be on different scales. Unlabelled controls go by their call."""
        from sctop_core.validation import true_types

        query = Query(data, align_controls(self._basis, self._query, data.gene_list, orthologs))
        scored = Scored.concat(list(score_cells(query, self._tau, Runner())))
        truth = scored.calls.best if label is None else true_types(query, label, {})[0]
        return controls_of(scored.scores[np.arange(len(truth)), truth], truth, self._basis.types)


@dataclass(frozen=True)
class _LocalSource:
    basis: Basis
    query: Query

    @property
    def data(self) -> Dataset:
        return self.query.data

    def explain(self, **options: Any) -> Explanation:
        return explain(self.basis, self.query, **options)
