"""The generated cells that a release's fixture is made from. Only the genes' names are real."""

from importlib.resources import files

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

TYPES = ["alpha", "beta", "delta", "PP/γ", "CD4+ T", "CD8+ T"]  # noqa: RUF001 - names are not always ASCII
GENES, COUNTS = 1000, 450


def gene_names():
    tables = files("sctop_core.genes") / "data"
    ids = pd.read_csv(tables / "human.tsv.gz", sep="\t", names=["id", "symbol"])
    mouse = pd.read_csv(tables / "orthologs.tsv.gz", sep="\t", names=["symbol", "mouse"])
    return ids.drop_duplicates("symbol", keep=False).merge(mouse).sample(GENES + 100, random_state=0)


def profiles():
    """Each type's share of counts by gene. The T cells are close, and no reference has the last type."""
    rng = np.random.default_rng(0)
    logs = rng.normal(0, 0.75, (len(TYPES) + 1, GENES + 100))
    logs[5] = logs[4] + rng.normal(0, 0.25, GENES + 100)
    rates = np.exp(logs + rng.normal(0, 1.1, GENES + 100))
    return rates / rates.sum(axis=1, keepdims=True)


def as_anndata(counts, **columns):
    cells = pd.DataFrame(columns, [f"cell_{number}" for number in range(len(counts))])
    genes = pd.DataFrame(index=gene_names()["symbol"].tolist())
    return anndata.AnnData(sparse.csr_matrix(counts.astype(np.float32)), cells, genes)


def study(seed, size):
    rng = np.random.default_rng(seed)
    kinds, donors = rng.permutation(size) % len(TYPES), rng.integers(3, size=size)
    rates = profiles()[kinds] * rng.lognormal(0, 0.2, (3, GENES + 100))[donors] * rng.uniform(0.5, 1.5, (size, 1))
    labels = {"cell_type": np.array(TYPES)[kinds], "donor": [f"donor {number}" for number in donors]}
    return as_anndata(rng.poisson(COUNTS * rates), **labels)[:, :GENES].copy()


def query():
    """Cells that get every status: from very shallow to bulk, between types, of an unknown type, and empty."""
    rng, shares = np.random.default_rng(3), profiles()
    depths = [0.06, 0.15, 0.3, 0.45, 0.7, 1, 1.5, 2.2, 40]
    rows = [(f"type {kind}", depth * own) for kind, own in enumerate(shares) for depth in depths]
    rows += [
        (f"{first} to {second}", depth * (mix * shares[first] + (1 - mix) * shares[second]))
        for first, second in [(0, 1), (2, 6), (4, 5)]
        for mix in np.linspace(0.2, 0.8, 6)
        for depth in (0.5, 2)
    ]
    rows += [("noise", np.full(GENES + 100, depth / GENES)) for depth in (0, 0.1, 0.3, 1)]
    clusters, rates = zip(*rows, strict=True)
    return as_anndata(rng.poisson(COUNTS * np.array(rates)), cluster=clusters)


def doubtful(size=1200):
    """Between a known type and the unknown one, at any depth. Enough lie near each threshold for a change to show."""
    rng, shares = np.random.default_rng(6), profiles()  # a seed with which no call hangs on rounding
    known, depths = rng.uniform(0.3, 0.9, (size, 1)), np.geomspace(0.015, 8, size)[:, None]
    rates = known * shares[rng.integers(len(TYPES), size=size)] + (1 - known) * shares[-1]
    return as_anndata(rng.poisson(COUNTS * depths * rates))[:, :GENES]


def log_normalised(cells):
    counts = cells.X.toarray()
    values = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True).clip(1))
    return anndata.AnnData(sparse.csr_matrix(values), cells.obs, cells.var)


def named_by(column, cells):
    """With the genes' "id" or their "mouse" orthologs for names."""
    names = gene_names().set_index("symbol").loc[cells.var_names, column]
    return anndata.AnnData(cells.X, cells.obs, pd.DataFrame(index=names.tolist()))
