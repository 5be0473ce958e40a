"""The first pass over a recipe's cells, which gives their sums by fold and type, and a sample of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sctop_core.axes import require_enough_genes
from sctop_core.cells import Cells
from sctop_core.folds import Split, split_cells
from sctop_core.genes import GeneList
from sctop_core.methods import METHODS
from sctop_core.parallel import Runner
from sctop_core.pool import Gathered, Plan, gather
from sctop_core.provenance import Input
from sctop_core.readers import Dataset, read
from sctop_core.recipe import Recipe
from sctop_core.reference import LeftOut, labelled_cells, shared_genes, without_small_types
from sctop_core.rows import Array
from sctop_core.sample import Sample, choose_sample

Sources = list[tuple[Cells, Array]]


@dataclass(frozen=True)
class Summed:
    genes: GeneList
    types: list[str]
    labels: dict[str, str]  # the type of each label, small ones too
    cells: pd.DataFrame
    split: Split
    sources: Sources
    gathered: Gathered
    sample: Sample


def read_sources(recipe: Recipe, inputs: Sequence[Input]) -> list[Dataset]:
    return [
        read(given.data, annotations=given.annotations, name=given.name, **source.read_options())
        for source, given in recipe.paired_with(inputs)
    ]


def sum_reference(recipe: Recipe, datasets: Sequence[Dataset], left_out: LeftOut, runner: Runner) -> Summed:
    cells = labelled_cells(recipe, datasets, left_out)
    labels = dict(sorted(cells[["label", "type"]].drop_duplicates().itertuples(index=False)))
    genes, views = shared_genes(recipe, datasets, left_out)
    while True:
        cells = without_small_types(cells, recipe, left_out)
        names, types = list(cells["type"].cat.categories), cells["type"].cat.codes.to_numpy(np.int64)
        require_enough_genes(len(genes), len(names))
        ids = cells["id"].to_numpy()
        split = split_cells(ids, types, cells["group"].to_numpy() if "group" in cells else None, recipe)
        is_sampled, seeds = choose_sample(ids, types, recipe.seed)
        sources, sampled = _sources(views, cells, split.fold * len(names) + types, is_sampled)
        gathered = gather(sampled, _plan(recipe, len(names), len(genes), split.folds), runner)
        left_out.empty += int((gathered.detected == 0).sum())
        sizes = gathered.sums.cells.sum(axis=0)
        if sizes.min() >= recipe.min_cells:
            sample = Sample.of(gathered.sampled, seeds, types[is_sampled], split.fold[is_sampled], sizes)
            return Summed(genes, names, labels, cells, split, sources, replace(gathered, sampled=[]), sample)
        # Empty cells show only now, and a type that they leave too small cannot be taken out of the sums of squares.
        cells = cells[gathered.detected > 0]


def _sources(views: list[Cells], cells: pd.DataFrame, codes: Array, is_sampled: Array) -> tuple[Sources, Sources]:
    """Each dataset with a code for each of its rows; and the same again, asking for the sample."""
    sources, sampled, rows = [], [], cells["row"].to_numpy()
    for index, view in enumerate(views):
        by_row, here = np.full(view.data.shape[0], -1, np.int32), cells["source"].to_numpy() == index
        by_row[rows[here]] = codes[here]
        sources.append((view, by_row))
        sampled.append((replace(view, sampled=rows[here & is_sampled]), by_row))
    return sources, sampled


def _plan(recipe: Recipe, n_types: int, n_genes: int, folds: int) -> Plan:
    method = METHODS[recipe.method]
    return Plan(n_types, n_genes, folds, method.pools_profiles, squares=recipe.selects_genes or method.calibrated)
