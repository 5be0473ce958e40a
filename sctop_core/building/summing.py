"""The first pass over a recipe's cells, which gives their sums by fold and type, and a sample of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sctop_core.building.atlas import LeftOut, labelled_cells, shared_genes, without_small_types
from sctop_core.building.gathering import Plan, gather
from sctop_core.bundle.formats import RULES
from sctop_core.checks.limits import MAX_BASIS_VALUES, check_limit
from sctop_core.compute.parallel import Runner
from sctop_core.compute.rows import Array, Rows
from sctop_core.compute.shelf import Room
from sctop_core.evaluation.split import choose_sample, split_cells
from sctop_core.evaluation.validation import FoldedCells
from sctop_core.genes import GeneList
from sctop_core.model.axes import require_enough_genes
from sctop_core.model.folds import FoldSums
from sctop_core.model.methods import method_named
from sctop_core.model.sample import Sample
from sctop_core.readers import Dataset
from sctop_core.recipe import Recipe
from sctop_core.scoring.cells import Cells

Sources = list[tuple[Cells, Array]]


@dataclass(frozen=True)
class Summed:
    genes: GeneList
    labels: dict[str, str]  # the type of each label, small ones too
    cells: pd.DataFrame
    folded: FoldedCells
    detected: Array  # this and `counts`: for each of `cells`
    counts: Array
    sample: Sample
    room: Room


def sum_atlas(
    recipe: Recipe, datasets: Sequence[Dataset], left_out: LeftOut, runner: Runner
) -> tuple[Summed, FoldSums]:
    cells = labelled_cells(recipe, datasets, left_out)
    labels = dict(sorted(cells[["label", "type"]].drop_duplicates().itertuples(index=False)))
    genes, views = shared_genes(recipe, datasets, left_out)
    while True:
        cells = without_small_types(cells, recipe, left_out)
        names, types = list(cells["type"].cat.categories), cells["type"].cat.codes.to_numpy(np.int64)
        require_enough_genes(len(genes), len(names), RULES)
        check_limit(len(genes) * len(names), MAX_BASIS_VALUES, "types times genes", "Use a --panel, or fewer types.")
        ids = cells["id"].to_numpy()
        split = split_cells(ids, types, cells["group"].to_numpy() if "group" in cells else None, recipe)
        is_sampled, seeds = choose_sample(ids, types, recipe.seed)
        codes, room = split.fold * len(names) + types, Room(split.folds, len(names) * len(genes))
        sources, sampled = _sources(views, cells, codes, is_sampled)
        needs = method_named(recipe.method).needs
        plan = Plan(len(names), len(genes), replace(needs, squares=needs.squares or recipe.selects_genes))
        sums, detected, counts, blocks = _sum_folds(sampled, plan, room, runner)
        left_out.empty += int((detected == 0).sum())
        if sums.total.cells.min() >= recipe.min_cells:
            sample = Sample.of(blocks, seeds, types[is_sampled], split.fold[is_sampled], sums.total.cells)
            folded = FoldedCells(sources, names, split, sums.cells)
            return Summed(genes, labels, cells, folded, detected, counts, sample, room), sums
        # Empty cells show only now, and a type that they leave too small cannot be taken out of the sums of squares.
        cells = cells[detected > 0]


def _sum_folds(sources: Sources, plan: Plan, room: Room, runner: Runner) -> tuple[FoldSums, Array, Array, list[Rows]]:
    """One pass, unless the folds' sums do not fit in memory together. Each pass finds the same of the cells."""
    sums = FoldSums(plan.zeros().of_fold(0), room.shelf(), np.zeros((room.folds, plan.types), np.int64))

    def sum_some(first: int) -> tuple[Array, Array, list[Rows]]:
        stop = min(first + room.at_once, room.folds)
        step = runner.during(runner.stage, first / room.folds, stop / room.folds)
        gathered = gather(sources, replace(plan, folds=stop - first, first_fold=first), step)
        for fold in range(first, stop):
            sums.total.add(part := gathered.sums.of_fold(fold - first))
            sums.by_fold.put(fold, part)
            sums.cells[fold] = part.cells
        return gathered.detected, gathered.total, gathered.sampled

    for first in range(0, room.folds, room.at_once):
        of_cells = sum_some(first)
    return sums, *of_cells


def _sources(views: list[Cells], cells: pd.DataFrame, codes: Array, is_sampled: Array) -> tuple[Sources, Sources]:
    """Each dataset with a code for each of its rows; and the same again, asking for the sample."""
    sources, sampled, rows = [], [], cells["row"].to_numpy()
    for index, view in enumerate(views):
        by_row, here = np.full(view.data.shape[0], -1, np.int32), cells["source"].to_numpy() == index
        by_row[rows[here]] = codes[here]
        sources.append((view, by_row))
        sampled.append((replace(view, sampled=rows[here & is_sampled]), by_row))
    return sources, sampled
