"""Runs the peers on the tasks, in their own environment: python -m benchmarks.accuracy.peers DATA OUT.json."""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import anndata as ad
import celltypist
import numpy as np
import pandas as pd
import sctop
import singler

from benchmarks.accuracy.tasks import LABEL, load_tasks, macro_f1
from benchmarks.speed.peers import for_singler, log_normalised

Annotator = Callable[[ad.AnnData], np.ndarray]


def genes_by_cells(cells: ad.AnnData) -> pd.DataFrame:
    return pd.DataFrame(cells.X.toarray().T, cells.var_names, cells.obs_names)


def train_sctop(reference: ad.AnnData) -> Annotator:
    """`create_basis` would hold cells out, so each type's column is made as it makes them, from all cells."""
    types = reference.obs.groupby(LABEL).indices
    columns = {
        name: sctop.process(genes_by_cells(reference[rows]), average=True).iloc[:, 0] for name, rows in types.items()
    }
    return lambda query: sctop.score(pd.DataFrame(columns), sctop.process(genes_by_cells(query))).idxmax().to_numpy()


def train_singler(reference: ad.AnnData) -> Annotator:
    def annotate(query: ad.AnnData) -> np.ndarray:
        calls = singler.annotate_single(
            for_singler(query),
            for_singler(log_normalised(reference)),
            list(reference.obs[LABEL]),
            test_features=list(query.var_names),
            ref_features=list(reference.var_names),
        )
        return np.asarray(calls.column("best"))

    return annotate


def train_celltypist(reference: ad.AnnData, *, feature_selection: bool) -> Annotator:
    np.random.seed(0)  # its feature selection draws from NumPy's global generator
    model = celltypist.train(log_normalised(reference), LABEL, feature_selection=feature_selection)
    return lambda query: celltypist.annotate(log_normalised(query), model).predicted_labels.iloc[:, 0].to_numpy()


PEERS = {
    "sctop": train_sctop,
    "SingleR": train_singler,
    "CellTypist": partial(train_celltypist, feature_selection=False),
    "CellTypist, feature selection": partial(train_celltypist, feature_selection=True),
}


def main(data: Path, out: Path, listed_in: str) -> None:
    rows = []
    for task in load_tasks(data, listed_in):
        for tool, train in PEERS.items():
            annotate = train(task.reference)
            rows += [
                {"kind": kind, "task": task.name, "tool": tool, "f1": macro_f1(query, annotate(query))}
                for kind, query in task.queries.items()
            ]
        out.write_text(json.dumps(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
