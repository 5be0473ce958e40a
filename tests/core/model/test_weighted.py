from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sctop_core
from tests.core import naive
from tests.core.naive import generated, in_chunks, thinned, with_values


def build(cells, **settings):
    return sctop_core.build(cells, label="cell_type", method="weighted", **settings)


def accuracy(basis, query):
    return (basis.score(query).calls["best"] == query.obs["cell_type"]).mean()


@pytest.mark.parametrize("genes", [300, 250, 80])
def test_scores_equal_the_dense_formulas_and_their_contributions(reference, query, genes):
    basis, query = build(reference), query[:, genes - 1 :: -1].copy()
    method = basis.scorer.contents.method.labeller
    xi = naive.columns(reference.X, reference.obs["cell_type"])
    weights = naive.gene_weights(naive.z_scores(reference.X), reference.obs["cell_type"])
    root, lost = np.sqrt(weights[:genes, None]), weights[genes:].sum() / weights.sum()
    layer = (1 - lost / 2) * method.mixing + lost / 2 * np.eye(4, 3)
    design = np.column_stack([xi, method.weighting.depth_direction, np.ones(len(xi))])[:genes]
    coefficients = np.linalg.lstsq(design * root, naive.z_scores(query.X)[:, ::-1].T * root, rcond=None)[0]
    result = basis.score(query)
    np.testing.assert_allclose(basis.xi, xi, atol=1e-6)
    np.testing.assert_allclose(result.scores, coefficients[:-1].T @ layer, atol=1e-4)
    assert result.explain(0).table["contribution"].sum() == pytest.approx(result.calls["score"].iloc[0], abs=1e-4)


def test_the_depth_column_is_the_mean_change_on_thinning():
    cells = generated(cells=1500)
    change = (naive.z_scores(thinned(cells, 0.2).X) - naive.z_scores(cells.X)).mean(axis=0)
    assert np.corrcoef(build(cells).scorer.contents.method.labeller.weighting.depth_direction, change)[0, 1] > 0.97


@pytest.mark.parametrize("form", ["shuffled", "chunked", "log-normalised"])
def test_the_basis_does_not_depend_on_how_the_cells_are_stored(form):
    cells = generated(cells=3300, genes=100, contrast=0.3)  # more than the sample
    counts, query = naive.dense(cells.X), generated(seed=1, cells=30, genes=100, contrast=0.3)
    stored = {
        "shuffled": cells[np.random.default_rng(0).permutation(len(cells))].copy(),
        "chunked": in_chunks(cells, 5000),
        "log-normalised": with_values(cells, np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4)),
    }
    with ThreadPoolExecutor(3) as executor:
        found, expected = build(stored[form], executor=executor).score(query), build(cells).score(query)
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)
    np.testing.assert_allclose(found.calls["confidence"], expected.calls["confidence"], atol=1e-3)


def test_a_cells_result_depends_on_no_other_cell(reference, query):
    basis = build(reference)
    assert basis.score(query[7:8].copy()).table().equals(basis.score(query).table()[7:8])


@pytest.mark.parametrize(
    "settings", [{}, {"holdout": 0.25}, {"anova": 100, "standardize": True}, {"group_by": "donor"}]
)
def test_validation_foretells_the_accuracy_on_new_cells(settings):
    kind = {"types": 6, "contrast": 0.2}
    basis = build(generated(cells=1800, **kind), **settings)
    assert 0.5 < basis.metrics.top1 < 0.95
    assert basis.metrics.top1 == pytest.approx(accuracy(basis, generated(seed=1, cells=1500, **kind)), abs=0.06)


def test_a_type_that_one_donor_has_is_still_called(reference, query):
    reference.obs.loc[reference.obs["cell_type"] == "type00", "donor"] = "donor0"
    basis = build(reference, group_by="donor")
    assert basis.metrics.absent == {"type00": 40}
    assert accuracy(basis, query) == 1
    assert (basis.score(query).calls["status"] == "ok").mean() > 0.8


@pytest.mark.parametrize("method", ["mean", "weighted", "sctop2"])
def test_every_build_reports_its_accuracy_at_a_fifth_of_the_depth(method):
    basis = sctop_core.build(generated(cells=900, contrast=0.3), label="cell_type", method=method)
    measured = accuracy(basis, thinned(generated(seed=1, cells=900, contrast=0.3), 0.2))
    assert basis.metrics.shallow_top1 == pytest.approx(measured, abs=0.06)
    assert basis.metrics.shallow_f1_macro < basis.metrics.f1_macro - 0.1
