import re

import pytest

from sctop_core.errors import ForbiddenError, NotFoundError
from tests.service.bases.curator import GENES, TYPES, User, atlas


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
