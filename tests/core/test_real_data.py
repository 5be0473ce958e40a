import subprocess

import anndata
import numpy as np
import pandas as pd
import pytest

import sctop_core
from sctop_service.demo import ATLAS
from tests.core import naive

PEER = """
import anndata, pandas as pd, sctop
reference, query = (anndata.read_h5ad(f"{name}.h5ad") for name in ("reference", "query"))
dense = lambda cells: pd.DataFrame(cells.X.toarray(), cells.obs_names, cells.var_names)
by_type = dense(reference).groupby(reference.obs["cell_type"])
basis = pd.DataFrame({name: sctop.process(cells.T, average=True).iloc[:, 0] for name, cells in by_type})
sctop.score(basis, sctop.process(dense(query).T)).T.to_csv("scores.csv")
"""


@pytest.fixture(scope="module")
def pancreas():
    baron = anndata.read_h5ad(ATLAS)
    return baron[baron.obs["cell_type"].isin(["alpha", "beta", "delta", "ductal", "acinar"])].copy()


@pytest.mark.parametrize("genes", [None, 17_000, 6_000])
def test_scores_equal_the_dense_formulas(pancreas, genes):
    reference, query = pancreas[::2].copy(), pancreas[1::6, :genes].copy()
    scores = sctop_core.build(reference, label="cell_type").score(query).scores
    np.testing.assert_allclose(scores, naive.scores(reference, query), atol=1e-4)


@pytest.mark.parametrize("genes", [None, 15_000])
def test_sctop2_agrees_with_the_sctop_package(pancreas, genes, peer_python, tmp_path):
    reference, query = pancreas[::2].copy(), pancreas[1::6, :genes].copy()
    reference.write_h5ad(tmp_path / "reference.h5ad")
    query.write_h5ad(tmp_path / "query.h5ad")
    subprocess.run([peer_python, "-c", PEER], cwd=tmp_path, check=True)
    ours = sctop_core.build(reference, label="cell_type", method="sctop2").score(query).scores
    np.testing.assert_allclose(ours, pd.read_csv(tmp_path / "scores.csv", index_col=0)[ours.columns], atol=1e-3)


def test_pbmc3k(labelled):
    pbmc = labelled("pbmc3k")
    basis = sctop_core.build(pbmc, label="cell_type", min_cells=100)
    assert basis.metrics.top1 == pytest.approx(0.89, abs=0.015)
    assert "MS4A1" in basis.top_genes("B", 10).index
    advice = sctop_core.build(pbmc, label="cell_type").report["advice"]
    assert [found["types"] for found in advice if found["kind"] == "confused"] == [["Memory CD4 T", "Naive CD4 T"]]


def test_ins_is_among_betas_top_genes(pancreas):
    basis = sctop_core.build(pancreas, label="cell_type")
    assert "INS" in basis.top_genes("beta").index
    assert "INS" in basis.explain(pancreas, group=("cell_type", "beta"), top=3).table.index


def test_summed_held_out_pbmcs_get_their_type(labelled):
    pbmc = labelled("pbmc3k")
    basis = sctop_core.build(pbmc[::2].copy(), label="cell_type", min_cells=50)
    held_out = pbmc[1::2]
    counts = pd.DataFrame(held_out.X.toarray(), held_out.obs_names, held_out.var_names)
    summed = counts.groupby(held_out.obs["cell_type"]).sum().loc[basis.types]
    result = basis.score(summed)
    assert list(result.calls["label"]) == result.about["thinned"] == basis.types


def test_cellbench_singlets(labelled):
    lines = labelled("cellbench_celseq2_5cl")
    assert sctop_core.build(lines, label="cell_type", where={"demuxlet_cls": ["SNG"]}).metrics.top1 >= 0.98


def test_shares_of_scores_follow_the_make_up_of_mixtures(labelled):
    basis = sctop_core.build(labelled("cellbench_celseq2_3cl"), label="cell_type")
    mixtures = labelled("cellbench_9cellmix")
    mixtures = mixtures[mixtures.obs["poor_quality"] == "NO"]
    tables = basis.score(mixtures).scores.clip(lower=0), mixtures.obs[basis.types]
    found, known = (table.div(table.sum(axis=1), axis=0) for table in tables)
    assert list(found.corrwith(known)) == pytest.approx([0.9] * 3, abs=0.04)
