"""Many groups, types or folds take other routes through the data, and must give the same answers."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

import sctop_core
from sctop_core.building import summing
from sctop_core.compute import shelf
from sctop_core.errors import LimitError
from sctop_core.scoring import groups, pseudobulk
from tests.core.naive import generated

METHODS = ["mean", "weighted", "sctop2"]


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def sparse_cells(cells, genes, **columns):
    """Each has 20 counts, on genes among the first 2,000."""
    chance = np.random.default_rng(0)
    values = (chance.integers(1, 9, cells * 20), chance.integers(0, 2000, cells * 20), np.arange(cells + 1) * 20)
    matrix = csr_matrix(values, (cells, genes), np.float32)
    matrix.sum_duplicates()
    obs = pd.DataFrame(columns).astype(str).rename(index=str)
    return anndata.AnnData(matrix, obs=obs, var=pd.DataFrame(index=[f"g{gene}" for gene in range(genes)]))


@pytest.mark.parametrize("method", METHODS)
def test_groups_take_memory_for_their_values_and_not_for_every_gene(method):
    cells = sparse_cells(5000, 50_000, type=np.arange(5000) % 3, own=np.arange(5000))
    basis = sctop_core.build(cells, label="type", method=method)
    basis.score(cells[:10], by="own")
    assert peak_bytes(lambda: basis.score(cells, by="own")) < 5000 * 50_000 * 8 / 20
    np.testing.assert_allclose(
        basis.score(cells, by="own").scores.loc[cells.obs["own"]], basis.score(cells).scores, atol=1e-4
    )


def test_too_many_groups_are_refused_before_any_cell_is_scored(basis):
    cells = generated(seed=1, cells=5001)
    stages = []
    cells.obs["own"] = cells.obs_names
    with pytest.raises(LimitError, match="limit is 5,000"):
        basis.score(cells, by="own", progress=lambda stage, fraction: stages.append(fraction))
    assert not any(stages)


@pytest.mark.parametrize("method", METHODS)
def test_groups_in_several_passes_score_as_in_one(reference, method, monkeypatch):
    basis, cells = sctop_core.build(reference, label="cell_type", method=method), generated(seed=1, cells=200)
    cells.obs["cluster"] = [f"c{number % 17}" for number in range(200)]
    whole = basis.score(cells, by="cluster").table()
    monkeypatch.setattr(groups, "_VALUES_AT_ONCE", 3 * cells.n_vars)
    monkeypatch.setattr(pseudobulk, "_WAITING_VALUES", 0)
    pd.testing.assert_frame_equal(basis.score(cells, by="cluster").table(), whole, atol=1e-6)


@pytest.mark.parametrize("split", [{}, {"holdout": 0.3}, {"anova": 100}])
@pytest.mark.parametrize("method", METHODS)
def test_folds_that_wait_on_disk_give_the_same_basis(reference, method, split, monkeypatch):
    together = sctop_core.build(reference, label="cell_type", method=method, **split)
    monkeypatch.setattr(shelf, "_BYTES", 2 * 8 * reference.n_vars * len(together.types))
    apart = sctop_core.build(reference, label="cell_type", method=method, **split)
    pd.testing.assert_frame_equal(apart.eta, together.eta, atol=1e-6)
    pd.testing.assert_frame_equal(apart.metrics.folds, together.metrics.folds)
    pd.testing.assert_frame_equal(apart.score(reference).calls, together.score(reference).calls, atol=1e-4)


def test_a_large_builds_memory_does_not_grow_with_its_folds(monkeypatch):
    cells = sparse_cells(1200, 20_000, type=np.arange(1200) % 40)
    monkeypatch.setattr(shelf, "_BYTES", 0)
    few, many = (peak_bytes(lambda folds=folds: sctop_core.build(cells, "type", folds=folds)) for folds in (2, 12))
    assert many < 1.3 * few


def test_a_basis_past_the_limit_is_refused_with_a_remedy(reference, monkeypatch):
    monkeypatch.setattr(summing, "MAX_BASIS_VALUES", 2 * reference.n_vars)
    with pytest.raises(LimitError, match="--panel"):
        sctop_core.build(reference, label="cell_type")
