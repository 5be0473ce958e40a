import json

import numpy as np
import pytest

import sctop_core
from sctop_core.building.check import check_genes
from sctop_core.building.inputs import Input
from sctop_core.compute.parallel import Runner
from sctop_core.errors import GeneMatchError, InputError
from sctop_core.genes import GeneList
from sctop_core.recipe import parse_recipe
from tests.core.naive import build_recipe, dense, generated, with_values


def check(basis, genes, reference):
    return check_genes(basis.scorer, GeneList.from_names(list(genes)), [Input(reference)], False, Runner())


@pytest.mark.parametrize("settings", [{}, {"method": "weighted"}, {"method": "sctop2"}, {"anova": 100}])
def test_all_genes_give_the_builds_own_validation(settings):
    reference = generated(cells=300, contrast=0.15)
    basis = sctop_core.build(reference, label="cell_type", **settings)
    found = check(basis, reference.var_names[::-1], reference)
    assert found["top1"] == found["top1_all_genes"] == basis.metrics.top1 < 0.95
    assert [row["f1"] for row in found["types"]] == basis.metrics.per_type["f1"].tolist()


def test_types_that_a_panel_cannot_tell_apart_are_named():
    reference = generated(cells=300)
    counts = dense(reference.X)
    counts[1::3, :100] = dense(generated(seed=1, cells=300).X)[::3, :100]
    reference = with_values(reference, counts)
    basis = sctop_core.build(reference, label="cell_type")
    found = check(basis, [*reference.var_names[:100], "unknown"], reference)
    assert (found["genes"], found["matched"], found["cells"]) == (101, 100, 300)
    [pair] = found["confused"]
    assert pair["types"] == ["type00", "type01"]
    assert pair["rate"] > 0.3 > 0.02 > pair["rate_all_genes"]
    assert "cannot tell 'type00' from 'type01'" in found["notes"][0]
    assert "cell0_" not in json.dumps(found, allow_nan=False)
    assert check(basis, reference.var_names[100:], reference)["confused"] == []


@pytest.mark.parametrize("method", ["mean", "weighted"])
def test_it_foretells_the_accuracy_on_300_real_genes(labelled, method):
    pbmc = labelled("pbmc3k")
    reference = pbmc[::2].copy()
    basis = sctop_core.build(reference, label="cell_type", method=method, min_cells=50)
    expressed = pbmc.var_names[(pbmc.X > 0).sum(axis=0).A1 > 200]
    panel = np.random.default_rng(0).choice(expressed, 300, replace=False)
    measured = basis.validate(pbmc[1::2, panel].copy(), label="cell_type").top1
    assert measured < basis.metrics.top1 - 0.1
    assert check(basis, panel, reference)["top1"] == pytest.approx(measured, abs=0.05)


def test_refusals(basis, reference, tmp_path):
    with pytest.raises(GeneMatchError, match="too few genes"):
        check(basis, reference.var_names[:20], reference)
    with pytest.raises(InputError, match="not the datasets"):
        check(basis, reference.var_names, generated(types=4))
    sctop_core.build(reference, label="cell_type", method="sctop2").xi.to_csv(tmp_path / "basis.csv")
    imported = build_recipe(parse_recipe({"imported": True}), [Input(tmp_path / "basis.csv")])
    with pytest.raises(InputError, match="was imported"):
        check(imported, reference.var_names, reference)
