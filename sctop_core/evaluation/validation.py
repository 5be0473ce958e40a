"""Scores labelled cells against a basis that did not see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched

import numpy as np

from sctop_core.compute.parallel import Runner
from sctop_core.compute.rows import Array
from sctop_core.errors import InputError
from sctop_core.evaluation.metrics import Metrics, Outcomes
from sctop_core.evaluation.split import Split
from sctop_core.model.calls import UNSPECIFIED, Calls
from sctop_core.model.projection import Projection
from sctop_core.scoring.alignment import Query
from sctop_core.scoring.cells import Batch, Cells
from sctop_core.scoring.truth import true_types


@dataclass(frozen=True)
class FoldedCells:
    """An atlas's cells. Each row of a dataset has the code `fold * types + type`, or -1 if it is not used."""

    sources: Sequence[tuple[Cells, Array]]
    types: list[str]
    split: Split
    sizes: Array  # folds x types, without the empty cells


def cross_validate(
    folded: FoldedCells, projections: Mapping[int, Projection], at_once: int, tau: float, runner: Runner
) -> tuple[Metrics, Outcomes]:
    """Scores each fold's cells with its projection, so one pass validates `at_once` folds."""
    types, passes = folded.types, list(batched(projections, at_once, strict=False))
    untested = folded.sizes[: folded.split.tested].copy()

    def test_some(done: int) -> Outcomes:
        held, testable = {fold: projections[fold] for fold in passes[done]}, np.zeros(folded.sizes.shape, bool)
        for fold, projection in held.items():
            testable[fold] = np.isin(types, projection.axes.types)
            untested[fold, testable[fold]] = 0
        is_tested = np.append(testable, False)  # the last stands for the code -1
        tested = [(cells, np.where(is_tested[codes], codes, -1)) for cells, codes in folded.sources]
        return _test(
            tested, held, types, tau, runner.during(runner.stage, done / len(passes), (done + 1) / len(passes))
        )

    outcomes = Outcomes.collect(map(test_some, range(len(passes))), most=len(folded.split.fold))
    absent = {name: int(cells) for name, cells in zip(types, untested.sum(axis=0), strict=True) if cells}
    return Metrics.of(outcomes, types, folded.split.description, absent), outcomes


def validate_on(query: Query, label: str, label_map: Mapping[str, str | None], tau: float, runner: Runner) -> Metrics:
    """Tests a finished basis on independent cells."""
    truth, absent = true_types(query, label, label_map)
    types = query.projection.axes.types
    outcomes = _test([(query.cells, truth)], {0: query.projection}, types, tau, runner)
    return Metrics.of(outcomes, types, f"external, on {query.data.origin['name']}", absent)


def _test(
    sources: Sequence[tuple[Cells, Array]],
    projections: dict[int, Projection],
    types: list[str],
    tau: float,
    runner: Runner,
) -> Outcomes:
    batches = [
        batch for cells, codes in sources for batch in cells.batches(runner.chunks_per_task, codes, len(projections))
    ]
    columns = {fold: np.flatnonzero(np.isin(types, held.axes.types)) for fold, held in projections.items()}
    test_batch = partial(_test_batch, projections, columns, len(types), tau)
    parts = (part for parts in runner.map(test_batch, batches) for part in parts)
    outcomes = Outcomes.collect(parts, most=sum(len(codes) for _, codes in sources))
    if not len(outcomes.truth):
        raise InputError("None of the labelled cells has any counts. Check the matrix with `sctop inspect`.")
    return outcomes


def _test_batch(
    projections: dict[int, Projection], columns: dict[int, Array], n_types: int, tau: float, batch: Batch
) -> list[Outcomes]:
    outcomes = []
    for ranked, codes in batch:
        fold, truth = np.divmod(codes, n_types)
        for index, projection in projections.items():
            cells = np.flatnonzero((fold == index) & (ranked.detected > 0))
            scores, calls = projection.call(ranked, cells, tau)
            outcomes.append(_outcomes(scores, calls, columns[index], truth[cells], fold[cells]))
    return outcomes


def _outcomes(scores: Array, calls: Calls, columns: Array, truth: Array, fold: Array) -> Outcomes:
    """`columns` are the scored types' positions among all types."""
    own = scores[np.arange(len(scores)), np.searchsorted(columns, truth)]
    in_top3 = ((scores > own[:, None]).sum(axis=1) < 3) & (calls.best >= 0)
    best = np.where(calls.best >= 0, columns[calls.best], -1)
    return Outcomes(truth, best, in_top3, calls.status == UNSPECIFIED, calls.confidence, own, fold)
