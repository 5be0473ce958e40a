"""Scores labelled cells against a basis that did not see them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import batched

import numpy as np

from sctop_core.calls import UNSPECIFIED, Calls
from sctop_core.cells import Batch, Cells
from sctop_core.errors import InputError
from sctop_core.metrics import Metrics, Outcomes
from sctop_core.parallel import Runner
from sctop_core.project import Projection
from sctop_core.query import Query
from sctop_core.rows import Array
from sctop_core.suggest import listed, require_known
from sctop_core.summed import Summed


def cross_validate(
    summed: Summed, projections: Mapping[int, Projection], tau: float, runner: Runner
) -> tuple[Metrics, Outcomes]:
    """Scores each fold's cells with its projection, so one pass validates as many folds as fit in memory."""
    types, passes = summed.types, list(batched(projections, summed.room.at_once, strict=False))
    untested = summed.cells_by_fold[: summed.split.tested].copy()

    def test_some(done: int) -> Outcomes:
        held, testable = {fold: projections[fold] for fold in passes[done]}, np.zeros(summed.cells_by_fold.shape, bool)
        for fold, projection in held.items():
            testable[fold] = np.isin(types, projection.axes.types)
            untested[fold, testable[fold]] = 0
        is_tested = np.append(testable, False)  # the last stands for the code -1
        tested = [(cells, np.where(is_tested[codes], codes, -1)) for cells, codes in summed.sources]
        return _test(
            tested, held, types, tau, runner.during(runner.stage, done / len(passes), (done + 1) / len(passes))
        )

    outcomes = Outcomes.collect(map(test_some, range(len(passes))), most=len(summed.cells))
    absent = {name: int(cells) for name, cells in zip(types, untested.sum(axis=0), strict=True) if cells}
    return Metrics.of(outcomes, types, summed.split.description, absent), outcomes


def validate_on(query: Query, label: str, label_map: Mapping[str, str | None], tau: float, runner: Runner) -> Metrics:
    """Tests a finished basis on independent cells."""
    truth, absent = true_types(query, label, label_map)
    types = query.projection.axes.types
    outcomes = _test([(query.cells, truth)], {0: query.projection}, types, tau, runner)
    return Metrics.of(outcomes, types, f"external, on {query.data.origin['name']}", absent)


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
