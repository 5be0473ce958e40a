"""Scoring on the server gives the core's results."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from sctop_client import Registry, remote
from sctop_core import errors


def assert_same(result, expected):
    pd.testing.assert_frame_equal(result.scores, expected.scores, atol=1e-6)
    pd.testing.assert_frame_equal(result.calls, expected.calls, atol=1e-6)
    assert {**result.about, "provenance": None} == {**expected.about, "provenance": None}


def log_normalised(cells):
    cells.obs_names.name = "barcode"
    cells.X = sparse.csr_matrix(cells.X.multiply(1e4 / cells.X.sum(axis=1)).log1p())
    return cells


def as_dense_frame(cells):
    return pd.DataFrame(cells.X.toarray(), cells.obs_names, cells.var_names).iloc[:150, ::2]


def with_empty_and_summed_cells(cells):
    extra = sparse.csr_matrix(np.vstack([np.zeros(cells.n_vars), cells.X.sum(axis=0)]))
    return anndata.concat([cells, anndata.AnnData(extra, pd.DataFrame(index=["empty", "sum"]), cells.var)])


@pytest.mark.parametrize(
    "prepare",
    [log_normalised, with_empty_and_summed_cells, as_dense_frame, lambda c: c[:9, :3000].to_df(), lambda c: c[:1]],
)
def test_cells_in_memory(registry, core_basis, cells, prepare, monkeypatch):
    monkeypatch.setattr(remote, "_REQUEST_ENTRIES", 300_000)
    monkeypatch.setattr(remote, "_BLOCK_ENTRIES", 50_000)
    cells = prepare(cells)

    result = registry.score("pancreas", cells, tau=0.5, percentile=True)

    assert_same(result, core_basis.score(cells, tau=0.5, percentile=True))
    assert result.provenance["reference"] == "pancreas@1"


def test_a_file_with_groups_from_a_second_table(registry, core_basis, cells, query):
    options = {"by": "half", "annotations": pd.DataFrame({"half": np.arange(len(cells)) % 2}, cells.obs_names)}
    assert_same(registry.score("pancreas", query, **options), core_basis.score(query, **options))


def test_groups_and_controls_in_memory(registry, core_basis, cells):
    options = {"by": "cell_type", "controls": cells[::2], "controls_label": "cell_type"}
    assert_same(registry.score("pancreas", cells, **options), core_basis.score(cells, **options))


def test_a_folder_is_sent_once(registry, core_basis, cells, tmp_path):
    folder = tmp_path / "sample"
    folder.mkdir()
    io.mmwrite(folder / "matrix.mtx", cells.X[:20].T)
    (folder / "genes.tsv").write_text("".join(f"{gene}\t{gene}\n" for gene in cells.var_names))
    (folder / "barcodes.tsv").write_text("\n".join(cells.obs_names[:20]))

    pd.testing.assert_frame_equal(registry.score("pancreas", folder).scores, core_basis.score(folder).scores)
    first = registry.upload(folder)
    (folder / "matrix.mtx").touch()
    assert registry.upload(folder)["id"] == first["id"]


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_result_explains_its_cells_and_groups(registry, core_basis, cells, query, in_memory):
    result = registry.score("pancreas", cells if in_memory else query)

    for question in {"cell": cells.obs_names[7], "top": 5}, {"group": ("cell_type", "beta"), "versus": "delta"}:
        explanation, expected = result.explain(**question), core_basis.explain(cells, **question)
        pd.testing.assert_frame_equal(explanation.table, expected.table, check_dtype=False)
    assert result.plot("alpha", "beta", color="INS").data


def test_refusals_keep_their_class(registry, server, cells):
    with pytest.raises(errors.GeneMatchError):
        registry.score("pancreas", cells[:3, :30])
    with pytest.raises(errors.InputError, match="colour"):
        registry.score("pancreas", cells[:3], colour="red")
    with pytest.raises(errors.NotFoundError, match="Did you mean 'pancreas'"):
        registry.score("pancrea", cells[:3])
    with Registry(server.url, "wrong") as stranger, pytest.raises(errors.AuthenticationError):
        stranger.score("pancreas", cells)


def test_the_embedded_registry_needs_nothing_started(core_basis, atlas, cells):
    with Registry() as registry:
        version = registry.build(
            "pancreas", anndata.read_h5ad(atlas), label="cell_type", group_by="donor", publish=True
        )
        assert_same(registry.score("pancreas", cells), core_basis.score(cells))
    assert version["f1_macro"] == pytest.approx(core_basis.metrics.f1_macro)


def test_unmeasured_genes_are_set_aside_alike_however_the_cells_are_sent(registry, core_basis, cells):
    cells.X = cells.X.multiply(np.arange(cells.n_vars) % 2).tocsr()
    result, expected = registry.score("pancreas", cells, probabilities=True), core_basis.score(cells)
    assert result.gene_report["unmeasured"] == expected.gene_report["unmeasured"]
    np.testing.assert_allclose(result.adjusted_scores, expected.adjusted_scores, atol=1e-3)
    assert "probability:beta" in result.table()
    for found in (result.explain(0, of="label"), registry.explain("pancreas", cells, cell=0, of="label")):
        assert found.score == pytest.approx(expected.explain(0, of="label").score, abs=1e-2)
