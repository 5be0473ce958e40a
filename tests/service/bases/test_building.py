import hashlib
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

import sctop_core
from sctop_core.errors import InputError, NotFoundError, ReadError, RecipeError
from sctop_service.bases.bundles import load_basis
from sctop_service.bases.references import resolve
from tests.service.bases.curator import GENES, TYPES, User, answer, atlas, path_of


def stored(api, reference):
    return load_basis(api.context, resolve(api.context, api.actor("curator"), reference))


def test_a_version_has_the_cores_numbers_and_its_provenance(api, curator):
    result = curator.build(recipe={"group_by": "donor", "seed": 7}, metadata={"tissue": "blood", "license": "CC0"})
    assert (result["created"], result["version"]["reference"], result["version"]["state"]) == (True, "blood@1", "draft")

    expected = sctop_core.build(atlas(), label="cell_type", group_by="donor", seed=7)
    pd.testing.assert_frame_equal(stored(api, "blood@1").eta, expected.eta)
    version = curator.show("blood@1")
    assert version["f1_macro"] == version["metrics"]["f1_macro"] == expected.metrics.f1_macro
    assert {entry["name"]: entry["cells"] for entry in version["types"]} == dict.fromkeys(TYPES, 30)
    assert (version["recipe"]["seed"], version["created_by"], version["basis"]["license"]) == (7, "curator", "CC0")
    (dataset,) = version["provenance"]["datasets"]
    assert dataset["name"] == "atlas.h5ad"
    assert dataset["sha256"] == hashlib.sha256((curator.folder / "atlas.h5ad").read_bytes()).hexdigest()
    assert curator.get(f"/datasets/{curator.atlas}")["expires_at"] is None


def test_the_same_request_gives_the_version_that_exists_even_if_withdrawn(curator):
    first = curator.build()["version"]
    same_bytes = curator.upload((curator.folder / "atlas.h5ad").read_bytes(), "copy.h5ad")
    again = curator.build(dataset=same_bytes, recipe={"folds": 5}, publish=True)
    assert not again["created"]
    assert (again["version"]["digest"], again["version"]["state"]) == (first["digest"], "published")

    curator.post("blood@1", "withdraw", reason="mislabelled")
    again = curator.build(publish=True)
    assert (again["created"], again["version"]["state"]) == (False, "withdrawn")
    assert "stays so" in again["refusal"]
    assert curator.build(recipe={"seed": 1})["version"]["number"] == 2


def test_bad_input_leaves_no_basis_and_no_bundle(api, curator):
    with pytest.raises(InputError, match="donor"):
        curator.build(recipe={"label": "annotation"})
    with pytest.raises(RecipeError):
        curator.build(recipe={"keep": ["beta"]})
    with pytest.raises(ReadError):
        curator.build(dataset=curator.upload((curator.folder / "atlas.h5ad").read_bytes()[:-2000]))
    with pytest.raises(RecipeError, match="one file for each"):
        curator.request_build(recipe={"more": [{"label": "cell_type"}]})
    with pytest.raises(InputError, match="cannot name a basis"):
        curator.request_build("Blood")
    assert curator.search() == curator.history() == list(api.context.objects.list("bundles")) == []


def test_a_cancelled_build_makes_no_version(api, curator):
    job = curator.request_build()
    answer(curator.http.post(f"/jobs/{job['id']}/cancel"))
    api.run_jobs()
    assert curator.search() == []


def test_merging_equals_relabelling_the_file_and_building_afresh(api, curator, tmp_path):
    curator.build()
    other = User(api, tmp_path, name="other")
    other.derive("blood@1", {"merge": {"T": ["CD4+ T", "CD8 T"]}}, reason="confused")
    relabelled = atlas()
    relabelled.obs["cell_type"] = pd.Categorical(
        ["T" if "CD" in label else label for label in relabelled.obs.cell_type]
    )
    curator.build("afresh", curator.upload(relabelled))

    merged, afresh = stored(api, "blood@2"), stored(api, "afresh@1")
    pd.testing.assert_frame_equal(merged.xi, afresh.xi)
    assert merged.metrics.to_json() == afresh.metrics.to_json()
    version = other.show("blood@2")
    assert (version["parent"], version["reason"], version["created_by"]) == ("blood@1", "confused", "other")
    assert version["provenance"]["parent"] == "blood@1"
    assert other.show("blood@1")["children"] == ["blood@2"]


def test_a_misspelt_type_is_refused_at_once_with_a_suggestion(curator):
    curator.build()
    body = {"edit": {"drop": ["Betta"]}, "reason": "why"}
    with pytest.raises(RecipeError, match="Did you mean 'beta'"):
        answer(curator.http.post(path_of("blood@1") + "/derive", json=body))


def test_a_derived_basis_adds_datasets_and_inherits_the_credit(curator):
    curator.build(metadata={"citation": "A study", "license": "CC-BY", "description": "All genes"})
    second = curator.upload(atlas(1), "second.h5ad")
    edit = {"panel": GENES[:80], "add": [{"label": "cell_type", "label_map": {"beta": "islet"}}]}
    curator.derive("blood@1", edit, inputs=[{"dataset": second}], into="panel", metadata={"description": "A panel"})

    version = curator.show("panel@1")
    assert (version["parent"], version["n_genes"], version["n_cells"], version["n_types"]) == ("blood@1", 80, 240, 5)
    assert [version["basis"][field] for field in ("citation", "license", "description")] == [
        "A study",
        "CC-BY",
        "A panel",
    ]
    assert curator.post("panel@1", "verify", rebuild=True)["differences"]["xi"] == 0


def test_labels_from_a_second_file_are_kept_for_deriving(curator):
    data = atlas()
    labels = curator.upload(data.obs.to_csv().encode(), "labels.csv")
    data.obs = data.obs[[]]
    curator.build(inputs=[{"dataset": curator.upload(data, "bare.h5ad"), "annotations": labels}], dataset="unused")
    assert curator.derive("blood@1", {"drop": ["beta"]})["version"]["n_types"] == 3
    assert curator.get(f"/datasets/{labels}")["expires_at"] is None


def test_an_exported_basis_imports_unvalidated_and_can_be_cut(api, curator):
    curator.build(recipe={"method": "sctop2"})
    for file_format in ("csv", "h5ad"):
        exported = curator.http.get(path_of("blood@1") + "/export", params={"format": file_format})
        assert exported.headers["content-disposition"] == f'attachment; filename="blood-1.{file_format}"'
        dataset = curator.upload(exported.content, f"basis.{file_format}")
        result = curator.build(file_format, dataset, {"imported": True, "label": None}, publish=True)
        assert (result["version"]["state"], result["version"]["f1_macro"]) == ("draft", None)
        assert "needs a validation" in result["refusal"]
        np.testing.assert_allclose(stored(api, f"{file_format}@1").xi, stored(api, "blood@1").xi, atol=1e-6)

    curator.derive("csv@1", {"drop": ["CD8 T"], "rename": {"CD4+ T": "T"}})
    assert set(stored(api, "csv@2").types) == {"T", "mast cell", "beta"}
    with pytest.raises(InputError, match="imported without its cells"):
        curator.post("csv@2", "check", genes=GENES)
    with pytest.raises(InputError, match="imported without its cells"):
        curator.post("csv@2", "validations", kind="cross", folds=3)
    curator.validate_on("csv@2", curator.upload(atlas(1)), label_map={"CD4+ T": "T", "CD8 T": "T"})
    assert curator.post("csv@2", "publish")["override"] is None


def test_the_bundle_downloads_as_files_and_as_an_archive(curator, tmp_path):
    digest = curator.build()["version"]["digest"]
    (tmp_path / "files").mkdir()
    for file in curator.show("blood@1", "/files")["files"]:
        (tmp_path / "files" / file).write_bytes(curator.http.get(f"{path_of('blood@1')}/files/{file}").content)
    zipfile.ZipFile(io.BytesIO(curator.http.get(path_of("blood@1") + "/export").content)).extractall(tmp_path)
    assert sctop_core.load(tmp_path / "files").digest == sctop_core.load(tmp_path / "blood-1").digest == digest
    with pytest.raises(NotFoundError, match="has no file"):
        curator.show("blood@1", "/files/notes.txt")


def test_top_genes_and_marker_ranks_agree(curator):
    curator.build()
    top = curator.show("blood@1", "/top-genes", type="CD4+ T", top=3)
    ranks = curator.show("blood@1", "/marker-ranks", type="CD4+ T", gene=[top[2]["gene"].lower(), "ABSENT"])
    assert len(top) == 3
    assert [row["rank"] for row in ranks] == [3, None]
    with pytest.raises(InputError, match="Did you mean 'beta'"):
        curator.show("blood@1", "/top-genes", type="bta")
