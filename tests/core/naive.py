"""The method as dense float64 formulas, and generated cells: what the fast code is compared with."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri
from scipy.stats import rankdata

import sctop_core
from sctop_core.basis import Basis
from sctop_core.building.build import build_bundle
from sctop_core.compute.parallel import Runner


def dense(matrix):
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64)


def z_scores(counts):
    counts = dense(counts)
    return ndtri(rankdata(counts, axis=1) / (counts.shape[1] + 1))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def columns(counts, labels, method="mean"):
    """xi, as genes x types in the order of their names."""
    counts, labels = dense(counts), np.asarray(labels)
    per_cell = z_scores(counts) if method == "mean" else counts / counts.sum(axis=1, keepdims=True)
    means = np.array([per_cell[labels == name].mean(axis=0) for name in np.unique(labels)])
    return {"mean": means, "sctop1": z_scores(means), "sctop2": unit(z_scores(means))}[method].T


def project(xi, z, constant=False):
    design = np.column_stack([xi, np.ones(len(xi))]) if constant else xi
    return np.linalg.lstsq(design, z.T, rcond=None)[0].T[:, : xi.shape[1]]


def scores(reference, query, method="mean"):
    xi = pd.DataFrame(columns(reference.X, reference.obs["cell_type"], method), reference.var_names)
    z = z_scores(query.X)
    z = pd.DataFrame(unit(z) if method == "sctop2" else z, columns=query.var_names)
    shared = reference.var_names.intersection(query.var_names)
    constant = method == "mean" and len(shared) < 0.7 * max(reference.n_vars, query.n_vars)
    return project(xi.loc[shared].to_numpy(), z[shared].to_numpy(), constant)


def gene_weights(z, labels):
    by_type = pd.DataFrame(z).groupby(np.asarray(labels))
    means, sizes = by_type.mean().to_numpy(), by_type.size().to_numpy()
    within = (sizes - 1) @ by_type.var().to_numpy() / (sizes - 1).sum()
    expression = (means - means.min(axis=1, keepdims=True)).mean(axis=0)
    noise = within + np.median(within[expression > 1e-6]) + 0.3 * expression
    signal = np.maximum(means.var(axis=0, ddof=1) - within * np.mean(1 / sizes), 0)
    return signal / (signal + 0.05 * noise) / noise


def generated(seed=0, cells=120, genes=300, types=3, donors=3, contrast=1.0):
    """Poisson counts. The types are the same for every seed."""
    profiles = np.random.default_rng(99)
    rates = profiles.lognormal(-1, 1, genes) * profiles.lognormal(0, contrast, (types, genes))
    rng = np.random.default_rng(seed)
    kind = np.arange(cells) % types
    counts = rng.poisson(rates[kind] * rng.uniform(0.5, 1.5, (cells, 1)))
    obs = {"cell_type": [f"type{k:02}" for k in kind], "donor": [f"donor{d}" for d in rng.integers(donors, size=cells)]}
    return anndata.AnnData(
        sparse.csr_matrix(counts.astype(np.float32)),
        obs=pd.DataFrame(obs, [f"cell{seed}_{number}" for number in range(cells)], dtype=object),
        var=pd.DataFrame(index=[f"gene{number}" for number in range(genes)]),
    )


def with_values(adata, values):
    return anndata.AnnData(values, obs=adata.obs.copy(), var=adata.var.copy())


def thinned(adata, share):
    return with_values(adata, np.random.default_rng(0).binomial(dense(adata.X).astype(int), share))


def in_chunks(adata, entries):
    data = sctop_core.read(adata)
    data._matrix.usual_entries = entries
    return data


def build_recipe(recipe, inputs):
    return Basis(build_bundle(recipe, inputs, Runner()))
