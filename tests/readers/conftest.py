import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sctop_core
from sctop_core.genes import GeneList

SYMBOLS = ["INS", "GCG", "SST", "NKX2-1", "HLA-A", "KRT19", "PRSS1", "COL1A1"]


@pytest.fixture
def small():
    """Twelve cells of counts, in which no gene and no cell is empty."""
    counts = np.random.default_rng(0).poisson(np.geomspace(0.7, 60, len(SYMBOLS)), (12, len(SYMBOLS)))
    obs = pd.DataFrame({"cell_type": pd.Categorical(["alpha", "beta"] * 6)}, [f"cell_{n}" for n in range(12)])
    var = pd.DataFrame({"gene_ids": [f"ENSG{n:011d}" for n in range(len(SYMBOLS))]}, SYMBOLS)
    return anndata.AnnData(sparse.csr_matrix(counts.astype(np.float32)), obs=obs, var=var)


@pytest.fixture(scope="session")
def pbmc(shared_data):
    """pbmc3k on its detected genes whose symbol is still that of their id, so that every naming means the same."""
    adata = anndata.read_h5ad(shared_data / "labelled" / "pbmc3k.h5ad")
    ids = GeneList.from_names(adata.var["gene_ids"]).completed()
    current = (ids.symbols == adata.var_names) & (adata.X.getnnz(axis=0) >= 40)
    return adata[:, current].copy()


@pytest.fixture(scope="session")
def pbmc_basis(pbmc):
    return sctop_core.build(pbmc, "cell_type", folds=2)


@pytest.fixture(scope="session")
def pbmc_query(pbmc):
    return pbmc[::40].copy()
