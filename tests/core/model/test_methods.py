"""What every method must do. A new one in the table is tested here without a change to this file."""

import pickle

import numpy as np
import pandas as pd
import pytest

import sctop_core
from sctop_core.model.methods import METHODS
from tests.core.naive import generated, in_chunks


@pytest.fixture(scope="module", params=METHODS)
def built(request):
    return sctop_core.build(generated(), "cell_type", method=request.param)


def test_it_labels_new_cells_as_its_validation_foretells(built):
    query = generated(seed=1, cells=300)
    accuracy = (built.score(query).calls["best"] == query.obs["cell_type"]).mean()
    assert accuracy > 0.9
    assert accuracy == pytest.approx(built.metrics.top1, abs=0.07)


def test_shuffled_labels_validate_no_better_than_chance(built):
    cells = generated(cells=600)
    cells.obs["cell_type"] = np.random.default_rng(0).permutation(cells.obs["cell_type"])
    assert sctop_core.build(cells, "cell_type", method=built.method).metrics.top1 < 1 / 3 + 0.08


@pytest.mark.parametrize("genes", [300, 120])
def test_a_saved_or_pickled_basis_answers_alike(built, query, genes, tmp_path):
    query = query[:, :genes].copy()
    expected = built.score(query).table()
    for copy in (sctop_core.load(tmp_path, built.save(tmp_path)), pickle.loads(pickle.dumps(built))):
        pd.testing.assert_frame_equal(copy.score(query).table(), expected, check_exact=True)


def test_a_cell_depends_on_no_other_nor_on_the_order_of_genes(built, query):
    whole = built.score(query).scores
    np.testing.assert_allclose(built.score(query[3:4, ::-1].copy()).scores, whole[3:4], atol=1e-5)
    np.testing.assert_allclose(built.score(in_chunks(query, 500)).scores, whole, atol=1e-5)


@pytest.mark.parametrize("genes", [300, 120])
def test_contributions_sum_to_the_score(built, query, genes):
    result = built.score(query[:, :genes].copy())
    assert result.explain(0).table["contribution"].sum() == pytest.approx(result.calls["score"].iloc[0], abs=1e-4)


def test_a_group_of_one_type_gets_that_type(built, query):
    calls = built.score(query, by="cell_type").calls
    assert calls["best"].tolist() == calls.index.tolist()


def test_twin_types_are_refused_by_name(built, reference):
    twins = reference[reference.obs["cell_type"] == "type00"].copy()
    twins.obs["cell_type"] = "twin"
    twins.obs_names += "-twin"
    with pytest.raises(sctop_core.SctopError, match="twin"):
        sctop_core.build(reference, "cell_type", method=built.method, more=[{"data": twins, "label": "cell_type"}])
