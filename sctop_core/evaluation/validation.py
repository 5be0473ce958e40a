"""Scores labelled cells against a basis that did not see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from typing import Self

import numpy as np

from sctop_core.bundle.contents import Contents
from sctop_core.compute.parallel import Runner
from sctop_core.compute.rows import Array
from sctop_core.errors import InputError
from sctop_core.evaluation.metrics import Metrics, Outcomes
from sctop_core.evaluation.split import Split
from sctop_core.model.adjustment import Adjuster
from sctop_core.model.calls import OK, Called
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


@dataclass(frozen=True)
class Testing:
    tau: float
    adjuster: Adjuster | None = None  # of all types
    labels: bool = True  # whether a labeller's calls count; a basis of format 1 calls its highest score

    @classmethod
    def like(cls, basis: Contents) -> Self:
        return cls(basis.recipe["tau"], labels=basis.format > 1)


def cross_validate(
    folded: FoldedCells, projections: Mapping[int, Projection], at_once: int, testing: Testing, runner: Runner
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
            tested, held, types, testing, runner.during(runner.stage, done / len(passes), (done + 1) / len(passes))
        )

    outcomes = Outcomes.collect(map(test_some, range(len(passes))), most=len(folded.split.fold))
    absent = {name: int(cells) for name, cells in zip(types, untested.sum(axis=0), strict=True) if cells}
    metrics = Metrics.of(outcomes, types, folded.split.description, absent)
    return metrics if testing.labels else replace(metrics, flagged_rate=None), outcomes


def validate_on(query: Query, label: str, label_map: Mapping[str, str | None], tau: float, runner: Runner) -> Metrics:
    """Tests a finished basis on independent cells."""
    truth, absent = true_types(query, label, label_map)
    types = query.projection.axes.types
    outcomes = _test([(query.cells, truth)], {0: query.projection}, types, Testing(tau), runner)
    return Metrics.of(outcomes, types, f"external, on {query.data.origin['name']}", absent)


def _test(
    sources: Sequence[tuple[Cells, Array]],
    projections: dict[int, Projection],
    types: list[str],
    testing: Testing,
    runner: Runner,
) -> Outcomes:
    batches = [
        batch for cells, codes in sources for batch in cells.batches(runner.chunks_per_task, codes, len(projections))
    ]
    columns = {fold: np.flatnonzero(np.isin(types, held.axes.types)) for fold, held in projections.items()}
    test_batch = partial(_test_batch, projections, columns, len(types), testing)
    parts = (part for parts in runner.map(test_batch, batches) for part in parts)
    outcomes = Outcomes.collect(parts, most=sum(len(codes) for _, codes in sources))
    if not len(outcomes.truth):
        raise InputError("None of the labelled cells has any counts. Check the matrix with `sctop inspect`.")
    return outcomes


def _test_batch(
    projections: dict[int, Projection], columns: dict[int, Array], n_types: int, testing: Testing, batch: Batch
) -> list[Outcomes]:
    outcomes = []
    for ranked, codes in batch:
        fold, truth = np.divmod(codes, n_types)
        for index, projection in projections.items():
            cells = np.flatnonzero((fold == index) & (ranked.detected > 0))
            used = projection if testing.labels else replace(projection, caller=None)
            called = used.call(ranked, cells, testing.tau)
            outcomes.append(_outcomes(called, columns[index], truth[cells], fold[cells], testing.adjuster))
    return outcomes


def _outcomes(called: Called, columns: Array, truth: Array, fold: Array, adjuster: Adjuster | None) -> Outcomes:
    """`columns` are the scored types' positions among all types."""
    scores, calls, cells = called.scores, called.calls, np.arange(len(truth))
    own, has_counts = scores[cells, np.searchsorted(columns, truth)], calls.best >= 0
    adjusted = np.full((len(cells), len(adjuster.z_sums) if adjuster else 1), 0 if adjuster else np.nan, np.float32)
    if adjuster:
        adjusted[:, columns] = scores
        adjusted = adjuster(adjusted, called.z_sum)[cells, truth, None]
    best, is_labelled = np.where(has_counts, columns[calls.best], -1), called.probabilities is not None
    return Outcomes(
        truth=truth,
        called=np.where(calls.status == OK, best, -1) if is_labelled else best,
        best=best,
        highest=np.where(has_counts, columns[scores.argmax(axis=1)], -1),
        in_top3=((scores > own[:, None]).sum(axis=1) < 3) & has_counts,
        status=calls.status.astype(np.int8),
        by_labeller=np.full(len(cells), is_labelled),
        confidence=calls.confidence,
        own_score=own,
        own_adjusted=adjusted[:, 0],
        fold=fold,
    )
