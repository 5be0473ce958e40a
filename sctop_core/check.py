"""The accuracy to expect on a list of genes: the version's own validation, with the held-out cells cut to them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from sctop_core.advice import FEW_CELLS
from sctop_core.basis import Basis
from sctop_core.errors import InputError
from sctop_core.genes import GeneList, match_genes
from sctop_core.held_out import fit_bases, hold_out
from sctop_core.metrics import Metrics
from sctop_core.parallel import Progress, Runner
from sctop_core.project import Projection
from sctop_core.provenance import Input
from sctop_core.query import project_shared
from sctop_core.reference import LeftOut
from sctop_core.shelf import Shelf
from sctop_core.suggest import listed
from sctop_core.summed import read_sources, sum_reference
from sctop_core.validation import cross_validate

_CONFUSED = 0.15  # the share of two types' cells that are called as the other, averaged over the two
_MOST_PAIRS = 50
_POOR_F1 = 0.5


def check_genes(
    basis: Basis,
    genes: GeneList,
    inputs: Sequence[Input],
    *,
    orthologs: bool = False,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> dict[str, Any]:
    """`inputs` are the datasets that the basis was built from. The answer is JSON, and holds only totals."""
    if basis.metrics is None:
        raise InputError(
            f"{basis.reference} was imported, so it has no cells to measure on. Use `sctop validate` with labelled "
            "cells that have just these genes."
        )
    alignment = basis.alignment(genes, orthologs)  # refuses what scoring would
    shared = match_genes(genes, basis.gene_list, orthologs=orthologs).reference
    runner = Runner(executor, progress).during("Reading", 0, 1)
    datasets = read_sources(basis.recipe, inputs)
    summed, sums = sum_reference(basis.recipe, datasets, LeftOut(), runner.during("Summing cells", 0, 0.6))
    if summed.types != basis.types or not summed.genes.names.equals(basis.gene_list.names):
        raise InputError(f"These are not the datasets that {basis.reference} was built from. See its provenance.")

    held = hold_out(summed, *fit_bases(summed, sums, basis.recipe))
    del sums
    positions, constant = np.arange(len(shared)), alignment.report["constant"]
    projections: Shelf[Projection] = summed.room.shelf()
    for fold, whole in held.projections.items():
        projections.put(fold, project_shared(whole.axes, len(summed.genes), shared, positions, len(shared), constant))
    sources = [
        (replace(cells, genes=shared if cells.genes is None else cells.genes[shared]), codes)
        for cells, codes in summed.sources
    ]
    testing = runner.during("Scoring on the genes", 0.6, 1)
    metrics, _ = cross_validate(replace(summed, sources=sources), projections, basis.tau, testing)
    found = _compared(metrics, basis.metrics)
    if not any(source.group_by for source in basis.recipe.sources):
        found["notes"].append(
            "The held-out cells share donors with the basis. Expect less on other donors: to allow for that, derive a "
            "version with --group-by and check it."
        )
    return {"reference": basis.reference, "genes": len(genes), "matched": len(alignment.genes_in_use)} | found


def _compared(cut: Metrics, whole: Metrics) -> dict[str, Any]:
    types = [
        row | {"f1_all_genes": whole_row["f1"]}
        for row, whole_row in zip(cut.to_json()["per_type"], whole.to_json()["per_type"], strict=True)
    ]
    confused = _confused(cut, whole)
    notes = [
        f"These genes cannot tell {listed(pair['types'][:1])} from {listed(pair['types'][1:])}: {pair['rate']:.0%} of "
        f"their cells are called as the other ({pair['rate_all_genes']:.0%} with all genes)."
        for pair in confused[:5]
    ]
    if poor := cut.per_type.index[cut.per_type["f1"] < _POOR_F1].tolist():
        notes.append(f"Do not rely on these genes for {listed(poor)}: F1 is under {_POOR_F1}.")
    return {
        "cells": cut.cells,
        "split": cut.split,
        "top1": cut.top1,
        "f1_macro": cut.f1_macro,
        "top1_all_genes": whole.top1,
        "f1_macro_all_genes": whole.f1_macro,
        "types": types,
        "confused": confused,
        "notes": notes,
    }


def _confused(cut: Metrics, whole: Metrics) -> list[dict[str, Any]]:
    def rates_of(metrics: Metrics) -> Any:
        shares = metrics.confusion.to_numpy() / metrics.per_type["cells"].to_numpy().clip(1)[:, None]
        return np.triu(shares + shares.T, 1) / 2

    rates, whole_rates, counts, names = rates_of(cut), rates_of(whole), cut.confusion.to_numpy(), cut.confusion.index
    pairs = np.argwhere((rates >= _CONFUSED) & (counts + counts.T >= FEW_CELLS)).tolist()
    return [
        {"types": [names[a], names[b]], "rate": float(rates[a, b]), "rate_all_genes": float(whole_rates[a, b])}
        for a, b in sorted(pairs, key=lambda pair: -rates[pair[0], pair[1]])[:_MOST_PAIRS]
    ]
