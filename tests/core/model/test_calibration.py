from functools import cache

import numpy as np
import pandas as pd
import pytest

import sctop_core
from tests.core.naive import generated, thinned

METHODS = ["mean", "weighted"]
ALIKE = {"types": 5, "contrast": 0.2, "genes": 400}


@cache
def basis_of_alike_types(method):
    return sctop_core.build(generated(cells=1000, **ALIKE), label="cell_type", method=method)


@pytest.mark.parametrize("method", METHODS)
def test_confidence_is_the_share_of_right_calls(method):
    basis, query = basis_of_alike_types(method), generated(seed=1, cells=3000, **ALIKE)
    calls = basis.score(query).calls
    is_right = calls["best"] == query.obs["cell_type"]
    tenths = pd.DataFrame({"confidence": calls["confidence"], "accuracy": is_right}).groupby(calls["confidence"] // 0.1)
    error = np.average((tenths.mean()["confidence"] - tenths.mean()["accuracy"]).abs(), weights=tenths.size())
    assert 0.6 < is_right.mean() < 0.95
    assert error < 0.04

    metrics = sctop_core.Metrics.from_json(basis.validate(query, label="cell_type").to_json())
    assert metrics.calibration_error == pytest.approx(error, abs=1e-3)
    np.testing.assert_allclose(metrics.reliability[["confidence", "accuracy"]], tenths.mean(), atol=1e-3)
    assert basis.metrics.reliability["cells"].sum() == 1000


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("loss", ["depth", "genes"])
def test_confidence_falls_as_accuracy_does(labelled, method, loss):
    pbmc = labelled("pbmc3k")
    basis = sctop_core.build(pbmc[::3].copy(), label="cell_type", method=method, min_cells=40)
    query = pbmc[1::6].copy()
    poorer = [thinned(query, 0.2), thinned(query, 0.05)] if loss == "depth" else [query[:, ::10], query[:, ::40]]
    calls = [basis.score(cells.copy()).calls for cells in (query, *poorer)]
    confidence = [part["confidence"].mean() for part in calls]
    assert np.diff(confidence).max() < -0.03
    np.testing.assert_allclose(
        confidence, [(part["best"] == query.obs["cell_type"]).mean() for part in calls], atol=0.15
    )


def test_the_sctop_methods_have_no_confidence(reference, query):
    basis = sctop_core.build(reference, label="cell_type", method="sctop2")
    assert basis.score(query).calls["confidence"].isna().all()
    assert basis.metrics.calibration_error is None
    assert basis.metrics.reliability.empty


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("settings", [{}, {"anova": 150, "standardize": True}])
def test_cells_and_groups_of_an_unknown_type_are_novel(method, settings):
    basis = sctop_core.build(generated(cells=400, types=4), "cell_type", method=method, drop=["type03"], **settings)
    query = generated(seed=1, cells=400, types=4)
    result, is_unknown = basis.score(query), query.obs["cell_type"] == "type03"
    is_novel = result.calls["status"] == "novel"
    assert is_novel[is_unknown].mean() > 0.85
    assert is_novel[~is_unknown].mean() < 0.08
    assert result.calls["label"][is_novel].isna().all()
    assert result.calls["best"][is_novel].notna().all()
    assert basis.score(query, by="cell_type").calls["status"].tolist() == ["ok", "ok", "ok", "novel"]
    assert "does not suit" not in " ".join(result.notes)
    assert "does not suit" in " ".join(basis.score(query[is_unknown].copy()).notes)


@pytest.fixture(scope="module")
def baron(labelled):
    cells = labelled("pancreas_baron2016_human")
    return cells[cells.obs["cell_type"].map(cells.obs["cell_type"].value_counts()).astype(int) >= 100].copy()


def test_a_pancreas_type_that_is_left_out_is_flagged_in_another_donor(baron):
    query, flagged = baron[baron.obs["donor"] == "human3"].copy(), []
    for name in query.obs["cell_type"].unique():
        basis = sctop_core.build(baron, label="cell_type", where={"donor": ["human1", "human2"]}, drop=[name])
        flagged.append((basis.score(query).calls["status"] != "ok").groupby(query.obs["cell_type"] == name).mean())
    rest, unknown = np.mean(flagged, axis=0)
    assert unknown >= 0.7
    assert rest <= 0.1


@pytest.mark.parametrize("method", METHODS)
def test_another_tissue_is_flagged_but_not_another_protocol_or_depth(baron, labelled, method):
    basis = sctop_core.build(baron, label="cell_type", method=method)
    blood = basis.score(labelled("pbmc3k"))
    assert (blood.calls["status"] != "ok").mean() > 0.95
    assert "does not suit" in " ".join(blood.notes)
    for query in (labelled("pancreas_enge2017_cpm"), labelled("pancreas_lawlor2017_cpm"), thinned(baron[::10], 0.1)):
        assert (basis.score(query).calls["status"] != "ok").mean() < 0.35
