"""The cells, types and genes that a recipe picks from its datasets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pandas as pd

from sctop_core.building.inputs import Input
from sctop_core.checks.limits import MAX_TYPES, check_limit
from sctop_core.checks.names import listed, require_known
from sctop_core.compute.rows import Array
from sctop_core.errors import RecipeError
from sctop_core.genes import GeneList, match_genes
from sctop_core.readers import Dataset, read
from sctop_core.recipe import Recipe, Source
from sctop_core.scoring.cells import Cells, places_of
from sctop_core.shapes import CellType

_NO_GROUP = "(none)"


@dataclass
class LeftOut:
    """What is not in the basis, and why. The numbers are cells."""

    filtered: int = 0
    unlabelled: int = 0
    empty: int = 0
    dropped_types: dict[str, int] = field(default_factory=dict)
    small_types: dict[str, int] = field(default_factory=dict)
    genes: dict[str, list[str]] = field(default_factory=dict)  # by reason


def read_sources(recipe: Recipe, inputs: Sequence[Input]) -> list[Dataset]:
    return [
        read(given.data, annotations=given.annotations, name=given.name, **source.read_options())
        for source, given in recipe.paired_with(inputs)
    ]


def labelled_cells(recipe: Recipe, datasets: Sequence[Dataset], left_out: LeftOut) -> pd.DataFrame:
    """The chosen cells of all datasets in order: source, row, id, label, type and, where asked for, group."""
    is_grouped = any(source.group_by for source in recipe.sources)
    tables, known = [], set()
    for index, (source, data) in enumerate(zip(recipe.sources, datasets, strict=True)):
        labels = data.labels(str(source.label))
        names = np.array([*(source.label_map.get(name, name) for name in labels.categories), None], object)
        known |= set(names[:-1]) - {None}
        wanted = _wanted(source, data)
        rows = np.flatnonzero(wanted & pd.notna(names)[labels.codes])
        left_out.unlabelled += int((wanted & (labels.codes < 0)).sum())
        left_out.filtered += len(wanted) - len(rows) - int((wanted & (labels.codes < 0)).sum())
        table = {
            "source": index,
            "row": rows,
            "id": data.cells.to_numpy(object)[rows],
            "label": names[labels.codes[rows]],
        }
        if is_grouped:
            table["group"] = _groups(source, data)[rows]
        tables.append(pd.DataFrame(table))
    cells = pd.concat(tables, ignore_index=True)
    codes, names = pd.factorize(cells["label"])
    types = curated_types(recipe, list(names), known)
    sizes = dict(zip(names, np.bincount(codes).tolist(), strict=True))
    left_out.dropped_types = {label: sizes[label] for label in sorted(sizes) if label not in types}
    cells["type"] = pd.Categorical([types.get(label) for label in names])[codes]
    return cells[cells["type"].notna()]


def curated_types(recipe: Recipe, labels: list[str], known: set[str]) -> dict[str, str]:
    """The type of each label that the recipe keeps."""
    kept = set(labels if recipe.keep is None else recipe.keep) - set(recipe.drop)
    # A kept type's name may be a label too, or only what kept labels are merged into.
    merged = {recipe.relabel[label] for label in kept & recipe.relabel.keys()}
    named = [*(name for name in recipe.keep or [] if name not in merged), *recipe.drop, *recipe.relabel]
    require_known(named, known, "label", RecipeError)
    return {label: recipe.relabel.get(label, label) for label in labels if label in kept}


def without_small_types(cells: pd.DataFrame, recipe: Recipe, left_out: LeftOut) -> pd.DataFrame:
    sizes = cells["type"].value_counts(sort=False)
    small = sizes[sizes < recipe.min_cells]
    left_out.small_types |= small.to_dict()
    kept = list(sizes.index.drop(small.index))
    if len(kept) < 2:
        found = f"only {kept[0]!r} has" if kept else "no type has"
        others = f" Smaller types: {listed(left_out.small_types, 10)}." if left_out.small_types else ""
        raise RecipeError(
            f"A basis needs at least two types, but in {recipe.label!r} {found} {recipe.min_cells} or more cells with "
            f"counts.{others} Choose another --label, or lower --min-cells."
        )
    check_limit(len(kept), MAX_TYPES, "types", f"Is {recipe.label!r} the column of cell types?")
    cells = cells.assign(type=cells["type"].cat.set_categories(kept))
    return cells[cells["type"].notna()]


def describe_types(cells: pd.DataFrame, recipe: Recipe, datasets: Sequence[Dataset]) -> list[CellType]:
    terms = {
        (index, source.label_map.get(label, label)): term
        for index, (source, data) in enumerate(zip(recipe.sources, datasets, strict=True))
        for label, term in data.ontology_ids(str(source.label)).items()
    }
    described = {name: _Type() for name in cells["type"].cat.categories}
    for (name, index, label), count in cells.groupby(["type", "source", "label"]).size().items():
        described[name].sources[datasets[index].origin["name"]] += count
        described[name].terms.add(terms.get((index, label)))
    groups = cells.groupby("type")["group"].nunique().to_dict() if "group" in cells else {}
    return [
        {
            "name": name,
            "cells": found.sources.total(),
            "ontology_id": found.terms.pop() if len(found.terms) == 1 else None,  # a merge of two terms is neither
            "sources": dict(found.sources),
            "groups": groups.get(name),
        }
        for name, found in described.items()
    ]


@dataclass
class _Type:
    sources: Counter[str] = field(default_factory=Counter)
    terms: set[str | None] = field(default_factory=set)


def shared_genes(recipe: Recipe, datasets: Sequence[Dataset], left_out: LeftOut) -> tuple[GeneList, list[Cells]]:
    """Several datasets are ranked over the genes that they share: ranks over unequal lists are offset."""
    genes = datasets[0].gene_list.completed()
    if len(datasets) == 1 and recipe.panel is None:
        return genes, [Cells(datasets[0])]
    pairs = zip(recipe.more, datasets[1:], strict=True)
    matches = [match_genes(data.gene_list, genes, orthologs=source.orthologs) for source, data in pairs]
    kept = reduce(np.intersect1d, (match.basis for match in matches), panel_genes(recipe, genes, left_out))
    columns = [kept, *(match.query[places_of(match.basis, len(genes))[kept]] for match in matches)]
    return genes.take(kept), [Cells(data, chosen) for data, chosen in zip(datasets, columns, strict=True)]


def panel_genes(recipe: Recipe, genes: GeneList, left_out: LeftOut) -> Array:
    if recipe.panel is None:
        return np.arange(len(genes))
    panel = GeneList.from_names(recipe.panel)
    match = match_genes(panel, genes, orthologs=recipe.orthologs)
    if len(match) < len(panel):
        left_out.genes["in the panel but not the data"] = panel.names.delete(match.query).tolist()
    return match.basis


def _wanted(source: Source, data: Dataset) -> Array:
    wanted = np.ones(data.shape[0], bool)
    for column, values in source.where.items():
        labels = data.labels(column)
        require_known(values, list(labels.categories), f"{column} called", RecipeError)
        wanted &= labels.isin(values)
    return wanted


def _groups(source: Source, data: Dataset) -> Array:
    """Equal names in two datasets are one group, and so are cells without one: nothing may leak between folds."""
    if source.group_by is None:
        return np.full(data.shape[0], data.origin["name"], object)
    groups = data.labels(source.group_by)
    return np.array([*groups.categories, _NO_GROUP], object)[groups.codes]
