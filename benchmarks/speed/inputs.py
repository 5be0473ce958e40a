"""Inputs of any size, made by resampling and thinning real cells."""

import os
from functools import cache
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from anndata.io import write_elem
from scipy import sparse

LABEL = "cell_type"
PANCREAS, BLOOD = "pancreas_baron2016_human", "pbmc3k"
_BLOCK = 10_000


def real_file(name: str) -> Path:
    return Path(os.environ["SCTOP_TEST_DATA"]) / "labelled" / f"{name}.h5ad"


@cache
def _real_cells(name: str) -> ad.AnnData:
    cells = ad.read_h5ad(real_file(name))
    return cells[cells.obs[LABEL].map(cells.obs[LABEL].value_counts()).astype(int) >= 100].copy()


def make_cells(
    n_cells: int,
    *,
    source: str = PANCREAS,
    types: int | None = None,
    genes: int | None = None,
    values: str = "counts",
    seed: int = 0,
) -> ad.AnnData:
    """Each count is kept with probability 0.95. With `types`, the real types are split into that many."""
    blocks = [
        _block(min(_BLOCK, n_cells - start), _real_cells(source), types, genes, values, f"{seed}_{start}")
        for start in range(0, n_cells, _BLOCK)
    ]
    return ad.concat(blocks) if len(blocks) > 1 else blocks[0]


def _block(n: int, real: ad.AnnData, types: int | None, genes: int | None, values: str, name: str) -> ad.AnnData:
    rng = np.random.default_rng(list(name.encode()))
    rows = rng.integers(real.n_obs, size=n)
    counts, labels = real.X[rows].astype(np.int32), real.obs[LABEL].cat.codes.to_numpy()[rows].astype(int)
    kept: float | np.ndarray = 0.95
    if types:  # a subtype turns a twentieth of the genes down
        n_real = labels.max(initial=len(real.obs[LABEL].cat.categories) - 1) + 1
        labels += n_real * rng.integers(-(-(types - labels) // n_real))
        is_low = np.random.default_rng(0).random((types, real.n_vars)) < 0.05
        kept = np.where(is_low[np.repeat(labels, np.diff(counts.indptr)), counts.indices], 0.1, kept)
    counts.data = rng.binomial(counts.data, kept)
    counts.eliminate_zeros()
    matrix, names = _with_genes(counts.astype(np.float32), real, genes or real.n_vars)
    if values == "log-normalised":
        totals = np.maximum(np.asarray(matrix.sum(axis=1)).ravel(), 1)
        matrix.data = np.log1p(matrix.data * np.repeat(1e4 / totals, np.diff(matrix.indptr))).astype(np.float32)
    elif values == "all-distinct":
        matrix.data *= rng.uniform(0.5, 1.5, matrix.nnz).astype(np.float32)
    obs = pd.DataFrame({LABEL: pd.Categorical([f"type {label}" for label in labels])})
    return ad.AnnData(matrix, obs.set_axis([f"{name}_{cell}" for cell in range(n)]), pd.DataFrame(index=names))


def _with_genes(matrix: sparse.csr_matrix, real: ad.AnnData, genes: int) -> tuple[sparse.csr_matrix, pd.Index]:
    """Fewer genes are the most detected ones. With more, the real genes lie among ones that are never detected."""
    if genes <= real.n_vars:
        chosen = np.sort(np.argsort(-np.bincount(real.X.indices, minlength=real.n_vars))[:genes])
        return matrix if genes == real.n_vars else matrix[:, chosen], real.var_names[chosen]
    places = np.arange(real.n_vars, dtype=np.int32) * np.int64(genes) // real.n_vars
    names = np.array([f"undetected{gene}" for gene in range(genes)], object)
    names[places] = real.var_names
    widened = (matrix.data, places[matrix.indices].astype(np.int32), matrix.indptr)
    return sparse.csr_matrix(widened, shape=(matrix.shape[0], genes)), pd.Index(names)


def write_atlas(path: Path, n_cells: int, by_columns: bool) -> None:
    """Blood cells with 100 types and 35,000 genes, written in parts. By columns, that holds them all once."""
    sizes = [min(_BLOCK, n_cells - start) for start in range(0, n_cells, _BLOCK)]
    tables, blocks = [], []
    with h5py.File(path, "w") as file:

        def append(part: sparse.spmatrix) -> None:
            if "X" in file:
                ad.io.sparse_dataset(file["X"]).append(part)
            else:
                write_elem(file, "X", part, dataset_kwargs={"indptr_dtype": "int64"})

        for seed, size in enumerate(sizes):
            block = make_cells(size, source=BLOOD, types=100, genes=35_000, seed=seed)
            tables.append(block.obs)
            blocks.append(block.X.tocsc()) if by_columns else append(block.X)
        for start in range(0, block.n_vars if by_columns else 0, 1_000):
            append(sparse.vstack([part[:, start : start + 1_000] for part in blocks], format="csc"))
        write_elem(file, "obs", pd.concat(tables).astype("category"))
        write_elem(file, "var", block.var)
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
