"""Label accuracy, calibration, novelty and panel checks on the shared tasks, beside the peers.

    SCTOP_TEST_DATA=... SCTOP_PEER_PYTHON=... python -m benchmarks.accuracy [labels] [novelty] [panels]

The peers are left out where SCTOP_PEER_PYTHON is unset.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd

import sctop_core
from benchmarks.accuracy.tasks import LABEL, load_cells, load_tasks, macro_f1, split
from sctop_core.building.check import check_genes
from sctop_core.building.inputs import Input
from sctop_core.compute.parallel import Runner

METHODS = ("mean", "weighted")
PANEL_GENES = 300
Row = dict[str, Any]


def labels(data: Path) -> None:
    ours = pd.DataFrame(_label_rows(data))
    table = pd.concat([_peers(data), ours])
    _show("Macro-F1 of each task", table.pivot_table("f1", ["kind", "task"], "tool", sort=False))
    _show("Mean macro-F1", table.pivot_table("f1", "kind", "tool", sort=False))
    _show("Mean calibration error", ours.pivot_table("calibration_error", "kind", "tool", sort=False))
    _show("Share flagged, though of a known type", ours.pivot_table("flagged", "kind", "tool", ["mean", "max"]))


def _label_rows(data: Path) -> Iterator[Row]:
    for task in load_tasks(data):
        for method in METHODS:
            basis = sctop_core.build(task.reference, LABEL, method=method)
            for kind, query in task.queries.items():
                calls = basis.score(query).calls
                yield {
                    "kind": kind,
                    "task": task.name,
                    "tool": method,
                    "f1": macro_f1(query, calls["best"]),
                    "calibration_error": _calibration_error(calls["confidence"], calls["best"] == query.obs[LABEL]),
                    "flagged": (calls["status"] != "ok").mean(),
                }


def _calibration_error(confidence: pd.Series, is_right: pd.Series) -> float:
    tenths = np.minimum(confidence * 10, 9).astype(int)
    return float(np.abs(np.bincount(tenths, confidence - is_right)).sum() / len(tenths))


def _peers(data: Path) -> pd.DataFrame | None:
    if not (python := os.environ.get("SCTOP_PEER_PYTHON")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "benchmarks.accuracy.peers", data, out := Path(folder, "peers.json")]
        subprocess.run(command, check=True, stdout=sys.stderr, env=os.environ | {"CELLTYPIST_FOLDER": folder})
        return pd.read_json(out)


def novelty(data: Path) -> None:
    pancreas, blood = load_cells(data, "pancreas_baron2016_human"), load_cells(data, "pbmc3k")
    donors = sorted(set(pancreas.obs["donor"]))
    splits = {
        "pancreas, donor 1 > the others": split(pancreas, 100, ("donor", donors[1:])),
        **{f"pancreas, the others > {donor}": split(pancreas, 100, ("donor", [donor])) for donor in donors},
        "pbmc3k": split(blood, 100, None),
        "pbmc_zheng2017_sorted": split(load_cells(data, "pbmc_zheng2017_sorted"), 100, None),
    }
    rows = [
        {"split": name, "method": method, **row}
        for name, (reference, query) in splits.items()
        for method in METHODS
        for row in _left_out_in_turn(reference, query, method)
    ]
    _show("Share flagged, with a type left out", pd.DataFrame(rows).pivot_table(None, "split", "method", sort=False))

    tissues = {"pancreas": pancreas, "pbmc3k": blood}
    flagged = {
        (f"{query} against {reference}", method): _flagged(tissues[reference], tissues[query], method, 100).mean()
        for reference, query in (("pancreas", "pbmc3k"), ("pbmc3k", "pancreas"))
        for method in METHODS
    }
    _show("Share flagged, in another tissue", pd.Series(flagged).unstack())


def _left_out_in_turn(reference: ad.AnnData, query: ad.AnnData, method: str) -> Iterator[Row]:
    """Types with under five cells in the query are passed over."""
    for name in query.obs[LABEL].value_counts().loc[lambda cells: cells >= 5].index:
        flagged = _flagged(reference[reference.obs[LABEL] != name].copy(), query, method, 10)
        is_unknown = query.obs[LABEL] == name
        yield {"its cells": flagged[is_unknown].mean(), "the rest": flagged[~is_unknown].mean()}


def _flagged(reference: ad.AnnData, query: ad.AnnData, method: str, min_cells: int) -> pd.Series:
    return sctop_core.build(reference, LABEL, method=method, min_cells=min_cells).score(query).calls["status"] != "ok"


def panels(data: Path) -> None:
    table = pd.DataFrame(_panel_rows(data)).set_index(["task", "method", "panel"])
    table["gap"] = (table["expected"] - table["measured"]).abs()
    _show(f"Top-1 on {PANEL_GENES} genes: expected by check, and measured on the query", table.unstack("method"))
    _show("Over all panels", table[["gap", "calibration_error"]].groupby("method").agg(["mean", "max"]))


def _panel_rows(data: Path) -> Iterator[Row]:
    for task in load_tasks(data):
        if (query := task.queries.get("within")) is None:
            continue
        for method in METHODS:
            basis = sctop_core.build(task.reference, LABEL, method=method)
            for name, genes in _panels_of(task.reference).items():
                cut = sctop_core.read(query[:, genes].copy())
                expected = check_genes(basis.scorer, cut.gene_list, [Input(task.reference)], False, Runner())["top1"]
                calls = basis.score(cut).calls
                is_right = calls["best"] == query.obs[LABEL]
                yield {
                    "task": task.name,
                    "method": method,
                    "panel": name,
                    "expected": expected,
                    "measured": is_right.mean(),
                    "calibration_error": _calibration_error(calls["confidence"].fillna(0), is_right),
                }


def _panels_of(reference: ad.AnnData) -> dict[str, pd.Index]:
    detected = (
        pd.DataFrame(reference.X.toarray() > 0, reference.obs_names, reference.var_names)
        .groupby(reference.obs[LABEL])
        .mean()
    )
    expressed = detected.columns[detected.mean() > 0.02]
    return {
        "markers": detected.var().nlargest(PANEL_GENES).index,
        "most detected": detected.mean().nlargest(PANEL_GENES).index,
        "random": pd.Index(np.random.default_rng(0).choice(expressed, PANEL_GENES, replace=False)),
    }


def _show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (labels, novelty, panels)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen](Path(os.environ["SCTOP_TEST_DATA"]))
