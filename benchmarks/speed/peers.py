"""Times one peer, in the peers' own environment: peers.py TASK REFERENCE QUERY. The last line is the seconds."""

import sys
import time
from collections.abc import Callable

import anndata as ad
import numpy as np
import pandas as pd
from scipy.sparse import csc_matrix

LABEL = "cell_type"


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def log_normalised(cells: ad.AnnData) -> ad.AnnData:
    import scanpy as sc

    cells = cells.copy()
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    return cells


def for_singler(cells: ad.AnnData) -> csc_matrix:
    """It knows NumPy's own dtype objects, and not the equal ones that h5py makes."""
    return csc_matrix(cells.X.T, dtype=np.float64)


def sctop_scores(basis: pd.DataFrame, cells: ad.AnnData, chunk: int) -> pd.DataFrame:
    import sctop

    blocks = (cells.X[start : start + chunk].toarray().T for start in range(0, cells.n_obs, chunk))
    return pd.concat(
        [sctop.score(basis, sctop.process(pd.DataFrame(block, cells.var_names))) for block in blocks], axis=1
    )


def sctop_score(reference: ad.AnnData, query: ad.AnnData) -> float:
    import sctop

    types = reference.obs.groupby(LABEL).indices
    means = pd.DataFrame({name: np.ravel(reference.X[rows].mean(axis=0)) for name, rows in types.items()})
    basis, trial = sctop.process(means.set_axis(reference.var_names)), query[:4000].copy()
    best = min((250, 500, 1000, 2000, 4000), key=lambda chunk: seconds(lambda: sctop_scores(basis, trial, chunk)))
    return seconds(lambda: sctop_scores(basis, query, best))


def sctop_build(reference: ad.AnnData, _: ad.AnnData) -> float:
    import sctop

    return seconds(lambda: sctop.create_basis(reference, LABEL, threshold=10, plot_results=False))


def celltypist_train(reference: ad.AnnData, _: ad.AnnData) -> float:
    """By stochastic gradient descent and without feature selection, which is its fastest way to train."""
    import celltypist

    return seconds(lambda: celltypist.train(log_normalised(reference), LABEL, use_SGD=True, n_jobs=-1))


def celltypist_score(reference: ad.AnnData, query: ad.AnnData) -> float:
    import celltypist

    model = celltypist.train(log_normalised(reference), LABEL, feature_selection=True, n_jobs=-1)
    return seconds(lambda: celltypist.annotate(log_normalised(query), model), repeats=5)


def singler_score(reference: ad.AnnData, query: ad.AnnData) -> float:
    import singler
    from joblib import cpu_count

    genes, labels = list(reference.var_names), list(reference.obs[LABEL])
    trained = singler.train_single(for_singler(log_normalised(reference)), labels, genes, test_features=genes)
    values = for_singler(query)
    return seconds(lambda: singler.classify_single(values, trained, num_threads=cpu_count()))


def sctop_script(basis_file: str, query_file: str, output: str) -> None:
    """The job of `sctop score`, as a user of the package would script it. The caller times the whole process."""
    query = ad.read_h5ad(query_file)
    scores = sctop_scores(ad.read_h5ad(basis_file).to_df().T, query, 1000).T
    scores.set_axis(query.obs_names).assign(best=scores.idxmax(axis=1).to_numpy()).to_csv(output)


if __name__ == "__main__":
    task, *files = sys.argv[1:]
    if task == "sctop_script":
        sctop_script(*files)
    else:
        print(f"\n{globals()[task](*map(ad.read_h5ad, files))}")
