"""Scores labelled cells against a basis that did not see them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from sctop_core.axes import fit
from sctop_core.calls import UNSPECIFIED, Calls
from sctop_core.cells import Batch, Cells
from sctop_core.errors import InputError, RecipeError
from sctop_core.folds import Split
from sctop_core.metrics import Metrics, Outcomes
from sctop_core.parallel import Runner
from sctop_core.pool import Sums
from sctop_core.project import Projection, solve
from sctop_core.query import Query
from sctop_core.recipe import Recipe
from sctop_core.rows import Array
from sctop_core.suggest import listed, require_known


def cross_validate(
    sources: Sequence[tuple[Cells, Array]],
    by_fold: Sums,
    types: list[str],
    split: Split,
    recipe: Recipe,
    runner: Runner,
) -> tuple[Metrics, Outcomes]:
    """A fold's basis is the total less that fold, so one more pass validates any number of folds."""
    total = by_fold.over_folds()
    projections: dict[int, Projection] = {}
    testable = np.zeros(by_fold.cells.shape, bool)
    for fold in range(split.tested):
        training = total.without(by_fold, fold)
        testable[fold] = (training.cells > 0) & (by_fold.cells[fold] > 0)
        if testable[fold].any():
            axes = fit(training, types, recipe)
            projections[fold] = Projection.of(axes, solve(axes), axes.used, by_fold.z.shape[-1])
    if not projections:
        raise RecipeError(
            f"No held-out cell has a type that the other cells have too ({split.description}), so nothing can be "
            "validated. Choose another --group-by, or none."
        )
    absent = np.where(testable, 0, by_fold.cells)[: split.tested].sum(axis=0)
    is_tested = np.append(testable, False)  # the last stands for the code -1
    tested = [(cells, np.where(is_tested[codes], codes, -1)) for cells, codes in sources]
    outcomes = _test(tested, projections, types, recipe.tau, runner)
    absent_cells = {name: int(cells) for name, cells in zip(types, absent, strict=True) if cells}
    return Metrics.of(outcomes, types, split.description, absent_cells), outcomes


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
    batches = [batch for cells, codes in sources for batch in cells.batches(runner.chunks_per_task, codes)]
    columns = {fold: np.flatnonzero(np.isin(types, held.axes.types)) for fold, held in projections.items()}
    test_batch = partial(_test_batch, projections, columns, len(types), tau)
    parts = [vars(part).values() for parts in runner.map(test_batch, batches) for part in parts]
    outcomes = Outcomes(*map(np.concatenate, zip(*parts, strict=True)))
    if not len(outcomes.truth):
        raise InputError("None of the labelled cells has any counts. Check the matrix with `sctop inspect`.")
    return outcomes


def _test_batch(
    projections: dict[int, Projection], columns: dict[int, Array], n_types: int, tau: float, batch: Batch
) -> list[Outcomes]:
    outcomes = []
    for ranked, codes in batch:
        fold, truth = np.divmod(codes, n_types)
        scores = np.full((len(codes), n_types), -np.inf, np.float32)
        for index, projection in projections.items():
            cells = np.flatnonzero(fold == index)
            scores[np.ix_(cells, columns[index])] = projection.scores(ranked, cells)
        tested = (codes >= 0) & (ranked.detected > 0)
        outcomes.append(_judge(scores[tested], truth[tested], fold[tested], tau))
    return outcomes


def _judge(scores: Array, truth: Array, fold: Array, tau: float) -> Outcomes:
    calls = Calls.of(scores, tau)
    own = scores[np.arange(len(scores)), truth]
    in_top3 = ((scores > own[:, None]).sum(axis=1) < 3) & (calls.best >= 0)
    return Outcomes(truth, calls.best, in_top3, calls.status == UNSPECIFIED, own, fold)
