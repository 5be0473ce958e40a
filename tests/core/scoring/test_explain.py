import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sctop_core
from sctop_core.errors import InputError
from sctop_core.results.explanation import Explanation
from tests.core import naive


@pytest.mark.parametrize("genes", [300, 250, 120])
@pytest.mark.parametrize("settings", [{}, {"method": "sctop2"}, {"anova": 200, "standardize": True}], ids=str)
def test_contributions_sum_to_the_score(settings, genes, reference, query):
    basis = sctop_core.build(reference, label="cell_type", **settings)
    query = query[:, np.random.default_rng(0).permutation(300)[:genes]].copy()
    cells, groups = basis.score(query), basis.score(query, by="donor")
    for explanation, expected in [
        (cells.explain("cell1_4", top=5), cells.calls["score"].iloc[4]),
        (cells.explain(-1, "type00", versus="type01"), cells.scores.iloc[-1] @ [1, -1, 0]),
        (cells.explain(group=("donor", "donor1"), type="type02"), groups.scores.loc["donor1", "type02"]),
        (groups.explain(group="donor2"), groups.calls.loc["donor2", "score"]),
    ]:
        assert explanation.table["contribution"].sum() == pytest.approx(expected, abs=1e-5)
        assert explanation.score == pytest.approx(expected, abs=1e-5)


def test_the_table_shows_each_genes_eta_z_and_detection(basis, query):
    explanation = basis.explain(query[:, ::-1].copy(), cell=0, type="type01", top=4)
    table, counts = explanation.table.iloc[:-1], query.to_df().iloc[0]
    z = pd.Series(naive.z_scores(query.X)[0], query.var_names)
    ordered = (basis.eta.loc["type01"] * z).sort_values(ascending=False)
    assert list(table.index) == [*ordered.index[:4], *ordered.index[-4:]]
    np.testing.assert_allclose(table["z"], z[table.index], atol=1e-6)
    np.testing.assert_array_equal(table["detected"], counts[table.index] > 0)
    again = Explanation.from_json(json.loads(json.dumps(explanation.to_json(), allow_nan=False)))
    pd.testing.assert_frame_equal(again.table, explanation.table)


def test_markers_are_ranked_among_a_types_genes(basis):
    top = basis.top_genes("type00", 3)
    assert list(top.index) == list(basis.eta.loc["type00"].nlargest(3).index)
    ranks = basis.marker_ranks("type00", [top.index[2].upper(), "nowhere"])["rank"]
    assert (ranks.iloc[0], ranks.isna().iloc[1]) == (3, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "either one cell"),
        ({"cell": "nobody"}, "no cell 'nobody'"),
        ({"cell": 30}, "no cell 30"),
        ({"cell": -31}, "no cell -31"),
        ({"cell": 0, "type": "type1"}, "Did you mean 'type01'"),
        ({"group": ("donor", "donor9")}, "no donor called 'donor9'"),
    ],
)
def test_unknown_subjects_are_refused(basis, query, options, words):
    with pytest.raises(InputError, match=words):
        basis.explain(query, **options)


def test_cells_that_changed_after_scoring_are_not_explained(basis, query):
    result = basis.score(query)
    values = query.X.data if sparse.issparse(query.X) else query.X.reshape(-1)
    values[:] = np.random.default_rng(0).permutation(values)
    with pytest.raises(InputError, match="changed"):
        result.explain(0)
