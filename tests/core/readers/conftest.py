import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sctop_core
from sctop_core.genes import GeneList
from sctop_service.demo import ATLAS

SYMBOLS = ["INS", "GCG", "SST", "NKX2-1", "HLA-A", "KRT19", "PRSS1", "COL1A1"]


@pytest.fixture
def small():
    """Twelve cells of counts, in which no gene and no cell is empty."""
    counts = np.random.default_rng(0).poisson(np.geomspace(0.7, 60, len(SYMBOLS)), (12, len(SYMBOLS)))
    obs = pd.DataFrame({"cell_type": pd.Categorical(["alpha", "beta"] * 6)}, [f"cell_{n}" for n in range(12)])
    var = pd.DataFrame({"gene_ids": [f"ENSG{n:011d}" for n in range(len(SYMBOLS))]}, SYMBOLS)
    return anndata.AnnData(sparse.csr_matrix(counts.astype(np.float32)), obs=obs, var=var)


@pytest.fixture(scope="session")
def islets():
    """The demo's cells, on their detected genes under today's symbols and ids, so that every naming means the same."""
    adata = anndata.read_h5ad(ATLAS)
    ids = pd.Index(GeneList.from_names(adata.var_names).completed().ids)
    kept = ~ids.duplicated(keep=False) & (adata.X.getnnz(axis=0) >= 40)  # a gene without an id repeats ""
    genes = GeneList.from_names(ids[kept]).completed()
    var = pd.DataFrame({"gene_ids": genes.ids}, genes.symbols)
    return anndata.AnnData(adata.X[:, kept].astype(np.float32), adata.obs, var)


@pytest.fixture(scope="session")
def islet_basis(islets):
    return sctop_core.build(islets, "cell_type", folds=2)


@pytest.fixture(scope="session")
def islet_query(islets):
    return islets[::14].copy()
