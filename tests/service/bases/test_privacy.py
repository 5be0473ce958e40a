import re
from functools import partial

import numpy as np
import pytest

from sctop_core.errors import ForbiddenError, NotFoundError, RecipeError
from tests.service.bases.curator import GENES, TYPES, User, answer, atlas


def test_a_reader_learns_nothing_of_what_was_never_published(curator, reader):
    curator.build("secret", metadata={"description": "Unreleased"})
    curator.build(publish=True)
    draft = curator.derive("blood@1", {"rename": {"beta": "novel"}})["version"]
    curator.derive("blood@1", {"drop": ["beta"]})
    curator.post("blood@3", "withdraw", reason="a dead end")

    assert reader.search() == ["blood"]
    assert reader.search(cell_type="novel") == []
    assert reader.get("/bases/blood/versions", withdrawn=True)["total"] == 1
    assert (reader.show("blood@latest")["number"], reader.show("blood@1")["children"]) == (1, [])
    assert {(event["name"], event["version"]) for event in reader.history()} == {("blood", 1)}
    for reference in ("secret@1", "blood@2", "blood@3", f"blood@sha256:{draft['digest']}"):
        for part in ("", "/files", "/files/manifest.json", "/export", "/gates", "/validations"):
            with pytest.raises(NotFoundError):
                reader.show(reference, part)
        with pytest.raises(NotFoundError):
            reader.get("/diff", old="blood@1", new=reference)
        with pytest.raises(NotFoundError):
            reader.post(reference, "verify")
    for name in ("secret", "secrets"):
        with pytest.raises(NotFoundError, match=f"^There is no basis '{name}'. `sctop list`"):
            reader.get(f"/bases/{name}")


def test_a_reader_may_verify_but_not_rebuild(curator, reader):
    curator.build(publish=True)
    assert reader.post("blood", "verify")["differences"] is None
    with pytest.raises(ForbiddenError):
        reader.post("blood", "verify", rebuild=True)


def test_a_reader_checks_a_panel_and_gets_only_totals(curator, reader):
    version = curator.build(publish=True)["version"]
    by_list = reader.post("blood", "check", genes=GENES[:60])
    assert by_list == reader.post("blood", "check", dataset=reader.upload("\n".join(GENES[:60]).encode(), "panel.txt"))
    assert (by_list["reference"], by_list["matched"], by_list["cells"]) == ("blood@1", 60, version["n_cells"])
    assert {entry["type"] for entry in by_list["types"]} == set(TYPES)
    assert not re.search(r"cell\d|donor\d", str(by_list))
    with pytest.raises(NotFoundError):
        reader.post("blood", "check", dataset=curator.atlas)


def test_another_curator_derives_from_a_dataset_without_gaining_it(api, curator, tmp_path):
    curator.build()
    private, other = curator.upload(atlas(1)), User(api, tmp_path, name="other")
    other.derive("blood@1", {"drop": ["beta"]})
    assert curator.atlas not in str([other.show("blood@2"), other.get("/jobs"), other.history()])
    for use in (
        lambda: other.build("copy", curator.atlas),
        lambda: other.validate_on("blood@1", private),
        lambda: other.derive("blood@1", {"add": [{"label": "cell_type"}]}, inputs=[{"dataset": private}]),
    ):
        with pytest.raises(NotFoundError, match="no dataset"):
            use()


def private_atlas():
    cells = atlas(cells=360)
    cells.obs["diagnosis"] = ["healthy", "SECRET"] * 180
    cells.obs["consent"] = np.where(cells.obs["donor"] == "donor2", "SECRET", "given")
    cells.obs["donor"] = cells.obs["donor"].cat.rename_categories({"donor2": "SECRET donor"})
    cells.layers["SECRET"] = cells.X
    return cells


REACHING_EDITS = [
    {"where": {"x": ["x"]}},
    {"where": {"diagnosis": ["x"]}},
    {"where": {"consent": ["given", "x"]}},
    {"settings": {"where": {}}},
    {"settings": {"group_by": "x"}},
    {"settings": {"label": "donor"}},
    {"settings": {"label_map": {}}},
    {"settings": {"layer": "x"}},
    {"settings": {"keep": ["x"]}},
    {"settings": {"imported": True, "where": {}, "group_by": None}},
]


@pytest.fixture
def private(curator):
    dataset = curator.upload(private_atlas())
    recipe = {"where": {"consent": ["given"]}, "group_by": "donor", "label_map": {"mast cell": None}}
    curator.build(dataset=dataset, recipe=recipe)
    return dataset


def test_a_colleague_stays_within_the_cells_and_columns_that_the_parent_used(api, private, tmp_path):
    other = User(api, tmp_path, name="other")
    attempts = [partial(other.derive, "blood@1", edit) for edit in REACHING_EDITS]
    for attempt in [*attempts, partial(other.post, "blood@1", "validations", kind="cross", group_by="x")]:
        with pytest.raises(
            ForbiddenError, match=f"Ask curator to share it: sctop datasets {private} --share"
        ) as refusal:
            attempt()
        assert not re.search("SECRET|healthy", str(refusal.value))

    answers = set()
    for guess in ("SECRET donor", "SECRET other"):
        with pytest.raises(RecipeError) as refusal:
            other.derive("blood@1", {"where": {"donor": [guess]}})
        answers.add(str(refusal.value).replace(guess, ""))
    assert len(answers) == 1
    assert "SECRET" not in answers.pop()

    narrower = {"where": {"donor": ["donor0"]}, "settings": {"group_by": None, "method": "weighted"}}
    assert other.derive("blood@1", narrower)["version"]["n_cells"] == 90
    assert other.post("blood@1", "validations", kind="cross", group_by="donor", seed=1)["metrics"]["cells"] == 180


def test_a_shared_dataset_is_open_to_curators_until_its_owner_ends_that(api, curator, reader, private, tmp_path):
    other, wider = User(api, tmp_path, name="other"), {"settings": {"where": {}}}
    answer(curator.http.patch(f"/datasets/{private}", json={"shared": True}))
    assert [(entry["id"], entry["owner"]) for entry in other.get("/datasets")["items"]] == [(private, "curator")]
    assert other.derive("blood@1", wider)["version"]["n_cells"] == 270
    assert "consent" in other.post("blood@2", "validations", kind="cross", group_by="consent")["metrics"]["split"]
    assert other.http.patch(f"/datasets/{private}", json={"shared": False}).status_code == 403
    assert other.http.delete(f"/datasets/{private}").status_code == 403
    assert (reader.http.get(f"/datasets/{private}").status_code, reader.get("/datasets")["total"]) == (404, 0)

    answer(curator.http.patch(f"/datasets/{private}", json={"shared": False}))
    with pytest.raises(ForbiddenError):
        other.derive("blood@1", wider)
    assert curator.derive("blood@1", wider)["version"]["number"] == 2
