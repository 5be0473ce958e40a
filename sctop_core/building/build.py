"""The one path from a recipe and its datasets to a bundle."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sctop_core.building.atlas import LeftOut, describe_types, read_sources
from sctop_core.building.fitted import Fitted
from sctop_core.building.importing import import_basis
from sctop_core.building.inputs import Input
from sctop_core.building.provenance import record
from sctop_core.building.training import train
from sctop_core.bundle.contents import Contents
from sctop_core.bundle.manifest import Bundle
from sctop_core.compute.parallel import Runner
from sctop_core.evaluation.metrics import Metrics
from sctop_core.evaluation.validation import Testing, cross_validate
from sctop_core.model.depth import Depth
from sctop_core.recipe import Recipe
from sctop_core.results.controls import controls_of


def build_bundle(
    recipe: Recipe, inputs: Sequence[Input], runner: Runner, provenance: Mapping[str, str | None] | None = None
) -> Bundle:
    (_, first), *_ = recipe.paired_with(inputs)
    runner = runner.during("Reading", 0, 1)
    fitted = import_basis(recipe, first) if recipe.imported else _fit_cells(recipe, inputs, runner)
    return fitted.bundle(recipe, record(fitted.datasets, provenance))


def _fit_cells(recipe: Recipe, inputs: Sequence[Input], runner: Runner) -> Fitted:
    datasets, left_out = read_sources(recipe, inputs), LeftOut()
    trained = train(recipe, datasets, left_out, runner.during("Summing cells", 0, 0.6))
    summed, tuned, validating = trained.summed, trained.tuned, runner.during("Validating", 0.6, 1)
    testing = Testing(recipe.tau, tuned.adjuster)
    metrics, outcomes = cross_validate(summed.folded, tuned.projections, summed.room.at_once, testing, validating)
    shallow = trained.sample_figures(tuned.best, thinned=True)

    has_counts = summed.detected > 0
    all_counts = all(data.origin["kind"] == "counts" for data in datasets)
    origins = [
        given.described({**data.origin, "cells": data.shape[0], "genes": data.shape[1], "label": source.label})
        for (source, given), data in zip(recipe.paired_with(inputs), datasets, strict=True)
    ]
    return Fitted(
        genes=summed.genes,
        method=tuned.method,
        types=describe_types(summed.cells[has_counts], recipe, datasets),
        labels=summed.labels,
        datasets=origins,
        left_out=left_out,
        metrics=replace(metrics, shallow_top1=shallow["top1"], shallow_f1_macro=shallow["f1_macro"]),
        controls=controls_of(outcomes.own_score, outcomes.truth, summed.folded.types),
        depth=Depth.of(summed.detected[has_counts], summed.counts[has_counts] if all_counts else None),
        f_values=trained.f_values,
        adjusted_controls=controls_of(outcomes.own_adjusted, outcomes.truth, summed.folded.types),
    )


def validate_again(basis: Contents, recipe: Recipe, inputs: Sequence[Input], runner: Runner) -> Metrics:
    """Cross-validates a basis's kind of calls on the folds of another recipe."""
    trained = train(recipe, read_sources(recipe, inputs), LeftOut(), runner.during("Summing cells", 0, 0.6))
    summed, tuned, testing = trained.summed, trained.tuned, Testing.like(basis)
    validating = runner.during("Validating", 0.6, 1)
    metrics, _ = cross_validate(summed.folded, tuned.projections, summed.room.at_once, testing, validating)
    if not testing.labels:
        return metrics
    shallow = trained.sample_figures(tuned.best, thinned=True)
    return replace(metrics, shallow_top1=shallow["top1"], shallow_f1_macro=shallow["f1_macro"])
