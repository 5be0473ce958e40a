"""The one path from a recipe and its datasets to a basis."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, replace
from typing import Any

from sctop_core.axes import anova_f
from sctop_core.basis import Basis
from sctop_core.contents import Fitted, pack
from sctop_core.controls import controls_of
from sctop_core.depth import Depth
from sctop_core.held_out import fit_bases, hold_out
from sctop_core.imported import import_basis
from sctop_core.parallel import Progress, Runner
from sctop_core.project import solve
from sctop_core.provenance import Input, record
from sctop_core.recipe import Recipe, parse_recipe
from sctop_core.reference import LeftOut, describe_types
from sctop_core.summed import read_sources, sum_reference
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
    (_, first), *_ = recipe.paired_with(inputs)
    runner = Runner(executor, progress).during("Reading", 0, 1)
    fitted = import_basis(recipe, first) if recipe.imported else _fit_cells(recipe, inputs, runner)
    stored_recipe = recipe.model_dump(mode="json") | {"method": fitted.axes.method.name}
    return Basis(pack(fitted, stored_recipe, record(fitted.datasets, provenance)))


def _fit_cells(recipe: Recipe, inputs: Sequence[Input], runner: Runner) -> Fitted:
    datasets, left_out = read_sources(recipe, inputs), LeftOut()
    summed, sums = sum_reference(recipe, datasets, left_out, runner.during("Summing cells", 0, 0.45))
    runner.during("Calibrating", 0.45, 0.6)
    f_values, bases = anova_f(sums.total) if recipe.selects_genes else None, fit_bases(summed, sums, recipe)
    del sums
    held = hold_out(summed, *bases)
    metrics, outcomes = cross_validate(summed, held.projections, recipe.tau, runner.during("Validating", 0.6, 1))

    has_counts = summed.detected > 0
    all_counts = all(data.origin["kind"] == "counts" for data in datasets)
    origins = [
        given.described(data.origin | {"cells": data.shape[0], "genes": data.shape[1], "label": source.label})
        for (source, given), data in zip(recipe.paired_with(inputs), datasets, strict=True)
    ]
    return Fitted(
        genes=summed.genes,
        axes=held.axes,
        eta=solve(held.axes),
        types=describe_types(summed.cells[has_counts], recipe, datasets),
        labels=summed.labels,
        datasets=origins,
        left_out=asdict(left_out),
        metrics=replace(metrics, shallow_top1=held.shallow["top1"], shallow_f1_macro=held.shallow["f1_macro"]),
        controls=controls_of(outcomes.own_score, outcomes.truth, summed.types),
        depth=Depth.of(summed.detected[has_counts], summed.counts[has_counts] if all_counts else None),
        f_values=f_values,
        calibration=held.calibration,
        detection=summed.sample.detection(),
        gain_of_weighted=held.gain_of_weighted,
    )
