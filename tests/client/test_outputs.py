import csv
import json

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest

import sctop_core
from sctop_core.errors import InputError, ReadError
from sctop_core.readers import matrices
from sctop_core.results import table_files
from sctop_core.results.outputs import Destination
from sctop_core.scoring import stream

ODD_NAMES = {"alpha": "=1+1", "beta": 'b/"eta", <β>', "delta": "-5"}


@pytest.fixture(scope="module")
def basis(atlas):
    return sctop_core.build(atlas, label="cell_type", relabel=ODD_NAMES).named("pancreas", 3)


@pytest.fixture
def cells(cells, monkeypatch):
    """They are scored in many parts, and the first parts have no call at all."""
    monkeypatch.setattr(matrices, "_CHUNK_ENTRIES", 200)
    monkeypatch.setattr(stream, "_SCORES_PER_PART", 100)
    monkeypatch.setattr(table_files, "_ROW_GROUP_SCORES", 1000)
    cells = cells[np.random.default_rng(0).permutation(len(cells))[:120]].copy()
    cells.X.data[: cells.X.indptr[30]] = 0
    cells.obs_names = ["@SUM(A1)", *cells.obs_names[1:]]
    return cells


def test_csv_is_plain_and_runs_no_formula(basis, cells, tmp_path):
    summary = Destination.choose(tmp_path / "out.csv").write(basis.score_chunks(cells))

    expected, written = basis.score(cells).table(), pd.read_csv(tmp_path / "out.csv", index_col="cell")
    assert list(written.columns) == list(expected.columns)
    numbers = expected.select_dtypes("number")
    np.testing.assert_array_equal(written[numbers.columns].astype("float32"), numbers)
    assert list(written["best"].fillna("")) == list(expected["best"].fillna("").replace("=1+1", "'=1+1"))
    with (tmp_path / "out.csv").open(newline="") as file:
        assert not [field for row in csv.reader(file) for field in row if field.startswith(("=", "@", "+"))]
    assert summary["labels"] == expected["label"].value_counts().to_dict()
    assert (summary["cells"], summary["statuses"]["empty"]) == (120, 30)
    assert json.loads((tmp_path / "out.csv.provenance.json").read_text())["provenance"]["digest"] == basis.digest


def test_parquet_has_the_table_and_its_provenance(basis, cells, tmp_path):
    Destination.choose(tmp_path / "out.parquet").write(basis.score_chunks(cells))

    result, written = basis.score(cells), pd.read_parquet(tmp_path / "out.parquet")
    assert written.attrs["sctop"] == result.about
    assert written.to_csv(index=False) == result.table().to_csv()


@pytest.mark.parametrize("by", [None, "cell_type"])
def test_h5ad_has_what_annotate_adds(basis, cells, tmp_path, by):
    Destination.choose(tmp_path / "out.h5ad").write(basis.score_chunks(cells, by=by))

    result, written = basis.score(cells, by=by), anndata.read_h5ad(tmp_path / "out.h5ad")
    assert written.to_df().to_csv(index_label="") == result.scores.to_csv(index_label="")
    np.testing.assert_array_equal(written.obsm["X_sctop"], result.scores)
    assert list(written.obs["sctop_best"].dropna()) == list(result.calls["best"].dropna())
    assert written.uns["sctop"]["reference"] == "pancreas@3"
    with h5py.File(tmp_path / "out.h5ad") as file:  # the form that every release of AnnData reads
        assert file["obs"][file["obs"].attrs["_index"]].attrs["encoding-type"] == "string-array"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.h5ad"])
def test_a_failure_halfway_leaves_the_old_file_alone(basis, cells, tmp_path, name):
    (tmp_path / name).write_text("earlier results")
    parts = basis.score_chunks(cells)
    cells.X.data[-1] = -1

    with pytest.raises(ReadError):
        Destination.choose(tmp_path / name).write(parts)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "earlier results"}


def test_an_h5ad_is_replaced_only_if_it_holds_scores(basis, cells, tmp_path):
    for _ in range(2):
        Destination.choose(tmp_path / "out.h5ad").write(basis.score_chunks(cells))
    basis.score(cells).annotate(cells).write_h5ad(tmp_path / "out.h5ad")

    with pytest.raises(InputError, match="holds other data"):
        Destination.choose(tmp_path / "out.h5ad")


def test_a_private_file_stays_private(basis, cells, tmp_path):
    (tmp_path / "out.csv").touch(0o600)
    Destination.choose(tmp_path / "out.csv").write(basis.score_chunks(cells))
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "cause"), [("link.csv", "input"), ("no/out.csv", "no folder"), ("out.xls", ".csv")])
def test_an_unusable_output_is_refused_at_once(tmp_path, name, cause):
    (tmp_path / "cells.csv").touch()
    (tmp_path / "link.csv").symlink_to("cells.csv")
    with pytest.raises(InputError, match=cause):
        Destination.choose(tmp_path / name, [tmp_path / "cells.csv"])
