"""The label-transfer tasks of tasks.json. Needs only anndata and scikit-learn, so that the peers' Python can use it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
from scipy import sparse
from sklearn.metrics import f1_score

LABEL = "cell_type"
TASK_SETS = {"tasks": ".", "tissues": "tissues"}
THINNED = "within, a fifth of the counts"


@dataclass(frozen=True)
class Task:
    name: str
    reference: ad.AnnData
    queries: dict[str, ad.AnnData]  # by kind: "across", or "within" and, for raw counts, THINNED
    crosses_species: bool = False


def load_tasks(data: Path, listed_in: str = ".") -> Iterator[Task]:
    listing = json.loads((data / listed_in / "tasks.json").read_text())
    for task in listing["tasks"]:
        reference = load_cells(data, task["reference"])
        if task["kind"] == "across":
            query = load_cells(data, task["query"])
            if task.get("upper_case_genes"):  # the tools without orthologs match a mouse's genes so
                reference, query = (_named(cells, cells.var_names.str.upper()) for cells in (reference, query))
            if "labels" in task:
                reference, query = (relabel(cells, listing["labels"][task["labels"]]) for cells in (reference, query))
            query = query[query.obs[LABEL].isin(set(reference.obs[LABEL]))].copy()
            yield Task(
                f"{task['reference']} > {task['query']}", reference, {"across": query}, "upper_case_genes" in task
            )
        else:
            reference, query = split(reference, task["min_cells"], task.get("query_where"))
            thinned = {} if task["reference"].endswith(("_cpm", "_normalised")) else {THINNED: thin(query, 0.2)}
            yield Task(task["reference"], reference, {"within": query, **thinned})


def load_cells(data: Path, name: str) -> ad.AnnData:
    """Genes go by symbol, the first of a repeated one."""
    cells = ad.read_h5ad(
        next(path for folder in ("labelled", "tissues") if (path := data / folder / f"{name}.h5ad").exists())
    )
    return _named(cells, cells.var.get("symbol", cells.var_names).astype(str))


def _named(cells: ad.AnnData, names: Any) -> ad.AnnData:
    first = ~np.asarray(names.duplicated())
    loaded = ad.AnnData(sparse.csr_matrix(cells.X)[:, first].astype(np.float32), cells.obs.astype(str))
    loaded.var_names = list(names[first])
    return loaded


def relabel(cells: ad.AnnData, names: dict[str, str]) -> ad.AnnData:
    kept = cells[cells.obs[LABEL].isin(names)].copy()
    kept.obs[LABEL] = kept.obs[LABEL].map(names)
    return kept


def split(cells: ad.AnnData, min_cells: int, where: tuple[str, list[str]] | None) -> tuple[ad.AnnData, ad.AnnData]:
    cells = cells[cells.obs.groupby(LABEL)[LABEL].transform("size") >= min_cells]
    asked = cells.obs[where[0]].isin(where[1]) if where else cells.obs.groupby(LABEL).cumcount() % 3 == 0
    return cells[~asked].copy(), cells[asked].copy()


def thin(cells: ad.AnnData, share: float) -> ad.AnnData:
    thinned = cells.copy()
    thinned.X.data[:] = np.random.default_rng(0).binomial(cells.X.data.astype(np.int64), share)
    thinned.X.eliminate_zeros()
    return thinned


def macro_f1(query: ad.AnnData, called: np.ndarray) -> float:
    """Over the query's types."""
    truth = query.obs[LABEL].to_numpy(str)
    return float(f1_score(truth, np.asarray(called, str), labels=np.unique(truth), average="macro", zero_division=0))
