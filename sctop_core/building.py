"""The one path from a recipe and its datasets to a basis."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from sctop_core.axes import anova_f, fit, require_enough_genes
from sctop_core.basis import Basis
from sctop_core.cells import Cells
from sctop_core.contents import Fitted, pack
from sctop_core.controls import controls_of
from sctop_core.depth import Depth
from sctop_core.errors import RecipeError
from sctop_core.folds import Split, split_cells
from sctop_core.imported import import_basis
from sctop_core.methods import METHODS
from sctop_core.parallel import Progress, Runner
from sctop_core.pool import Gathered, Plan, gather
from sctop_core.project import solve
from sctop_core.provenance import Input, record
from sctop_core.readers import read
from sctop_core.recipe import Recipe, parse_recipe
from sctop_core.reference import LeftOut, describe_types, labelled_cells, shared_genes, without_small_types
from sctop_core.rows import Array
from sctop_core.validation import cross_validate

__all__ = ["Input", "build", "build_recipe"]


def build(
    data: Any,
    label: str,
    *,
    annotations: Any = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Basis:
    """Builds and validates a basis of the types in the cell column `label`. `settings` are a recipe's fields."""
    recipe = parse_recipe({"label": label, **settings})
    return build_recipe(recipe, [Input(data, annotations)], progress=progress, executor=executor)


def build_recipe(
    recipe: Recipe,
    inputs: Sequence[Input],
    *,
    provenance: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Basis:
    if len(inputs) != len(recipe.sources):
        raise RecipeError(f"The recipe describes {len(recipe.sources)} dataset(s), but {len(inputs)} were given.")
    runner = Runner(executor, progress).during("Reading", 0, 1)
    fitted = import_basis(recipe, inputs[0]) if recipe.imported else _fit_cells(recipe, inputs, runner)
    stored_recipe = recipe.model_dump(mode="json") | {"method": fitted.axes.method.name}
    return Basis(pack(fitted, stored_recipe, record(fitted.datasets, provenance)))


def _fit_cells(recipe: Recipe, inputs: Sequence[Input], runner: Runner) -> Fitted:
    pairs = list(zip(recipe.sources, inputs, strict=True))
    datasets = [
        read(given.data, annotations=given.annotations, name=given.name, **s.read_options()) for s, given in pairs
    ]
    left_out = LeftOut()
    labelled = labelled_cells(recipe, datasets, left_out)
    genes, views = shared_genes(recipe, datasets, left_out)
    summed = _sum_cells(labelled, views, recipe, left_out, runner.during("Summing cells", 0, 0.5))
    types, total = list(summed.cells["type"].cat.categories), summed.gathered.sums.over_folds()

    axes = fit(total, types, recipe)
    eta = solve(axes)
    validating = runner.during("Validating", 0.5, 1)
    metrics, outcomes = cross_validate(summed.sources, summed.gathered.sums, types, summed.split, recipe, validating)

    has_counts = summed.gathered.detected > 0
    all_counts = all(data.origin["kind"] == "counts" for data in datasets)
    origins = [
        given.described(data.origin | {"cells": data.shape[0], "genes": data.shape[1], "label": source.label})
        for (source, given), data in zip(pairs, datasets, strict=True)
    ]
    return Fitted(
        genes=genes,
        axes=axes,
        eta=eta,
        types=describe_types(summed.cells[has_counts], recipe, datasets),
        labels=dict(sorted(labelled[["label", "type"]].drop_duplicates().itertuples(index=False))),
        datasets=origins,
        left_out=asdict(left_out),
        metrics=metrics,
        controls=controls_of(outcomes.own_score, outcomes.truth, types),
        depth=Depth.of(summed.gathered.detected[has_counts], summed.gathered.total[has_counts] if all_counts else None),
        f_values=anova_f(total) if recipe.selects_genes else None,
    )


@dataclass(frozen=True)
class _Summed:
    cells: pd.DataFrame
    split: Split
    sources: list[tuple[Cells, Array]]
    gathered: Gathered


def _sum_cells(cells: pd.DataFrame, views: list[Cells], recipe: Recipe, left_out: LeftOut, runner: Runner) -> _Summed:
    cells = without_small_types(cells, recipe, left_out)
    types, n_types = cells["type"].cat.codes.to_numpy(np.int64), len(cells["type"].cat.categories)
    require_enough_genes(views[0].n_genes, n_types)
    split = split_cells(cells["id"].to_numpy(), types, cells["group"].to_numpy() if "group" in cells else None, recipe)
    sources = []
    for index, view in enumerate(views):
        codes, here = np.full(view.data.shape[0], -1, np.int32), cells["source"].to_numpy() == index
        codes[cells["row"].to_numpy()[here]] = (split.fold * n_types + types)[here]
        sources.append((view, codes))
    plan = Plan(n_types, views[0].n_genes, split.folds, METHODS[recipe.method].pools_profiles, recipe.selects_genes)
    gathered = gather(sources, plan, runner)
    left_out.empty += int((gathered.detected == 0).sum())
    if gathered.sums.cells.sum(axis=0).min() < recipe.min_cells:
        # Empty cells show only now, and a type that they leave too small cannot be taken out of the sums of squares.
        return _sum_cells(cells[gathered.detected > 0], views, recipe, left_out, runner)
    return _Summed(cells, split, sources, gathered)
