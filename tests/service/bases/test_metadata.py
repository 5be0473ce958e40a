"""What is said of a basis: whose word counts, and when readers see it."""

import html
import re

import pytest

from sctop_core.errors import ConflictError
from tests.service.bases.curator import User, answer

FIRST = {"description": "First", "species": "human", "license": "CC BY", "citation": "First et al."}
SECOND = {"description": "Secret", "species": "secret", "license": "Secret terms", "citation": "Secret et al."}


def about(user, reference):
    return {field: user.show(reference)["basis"][field] for field in FIRST}


def edit(user, name="blood", **fields):
    return answer(user.http.patch(f"/bases/{name}", json=fields))


def all_that_shows(reader):
    page = reader.http.get("http://registry/bases/blood/versions/1").text
    return str([reader.get("/bases"), reader.show("blood@1"), reader.history(), reader.search(q="secret"), page])


@pytest.mark.parametrize("way", ["build", "derive", "into"])
def test_a_draft_keeps_its_metadata_until_it_is_published_and_older_versions_keep_their_terms(curator, reader, way):
    curator.build(metadata=FIRST, publish=True)
    if way == "build":
        curator.build(recipe={"seed": 1}, metadata=SECOND)
    elif way == "derive":
        curator.derive("blood@1", {"drop": ["beta"]}, metadata=SECOND)
    else:
        curator.build("other", recipe={"seed": 1})
        curator.derive("other@1", {"drop": ["beta"]}, into="blood", metadata=SECOND)
    assert "secret" not in all_that_shows(reader).lower()
    assert about(curator, "blood@2") == SECOND

    curator.post("blood@2", "publish")
    assert about(reader, "blood@2") == SECOND
    assert about(reader, "blood@1") == SECOND | {"license": "CC BY", "citation": "First et al."}


def test_the_journal_does_not_show_what_was_said_before_the_first_release(curator, reader):
    curator.build(metadata=SECOND)
    edit(curator, **FIRST)
    curator.build(recipe={"seed": 1}, metadata=SECOND)
    curator.post("blood@1", "publish")
    assert about(reader, "blood@1") == FIRST
    assert "secret" not in all_that_shows(reader).lower()


def test_an_edit_fills_in_terms_that_a_published_version_lacks_and_replaces_none(curator):
    curator.build(metadata={"license": "CC BY"}, publish=True)
    edit(curator, license="CC0", citation="Added later")
    curator.derive("blood@1", {"drop": ["beta"]}, publish=True)
    assert [about(curator, f"blood@{number}")["license"] for number in (1, 2)] == ["CC BY", "CC0"]
    assert about(curator, "blood@1")["citation"] == "Added later"


def test_the_terms_follow_the_data(curator):
    curator.build(metadata=FIRST, publish=True)
    curator.build(recipe={"seed": 1}, metadata=SECOND, publish=True)
    curator.build("other", metadata={"description": "Other", "license": "MIT"}, publish=True)
    for name in ("blood", "other", "new"):
        derived = curator.derive("blood@1", {"drop": ["beta"]}, into=name, publish=True)["version"]["reference"]
        assert (about(curator, derived)["license"], about(curator, derived)["citation"]) == ("CC BY", "First et al.")
    assert (about(curator, "other@1")["license"], about(curator, "other@2")["description"]) == ("MIT", "Other")


def test_publishing_a_draft_does_not_undo_a_later_edit(curator):
    curator.build(publish=True)
    curator.derive("blood@1", {"drop": ["beta"]}, metadata={"description": "The draft's"})
    edit(curator, description="A colleague's")
    curator.post("blood@2", "publish")
    assert curator.get("/bases/blood")["description"] == "A colleague's"


def test_an_edit_that_expects_what_has_changed_is_refused(curator):
    curator.build(metadata=FIRST)
    for _ in range(2):
        edit(curator, description="Mine", expect={"description": "First"})
    with pytest.raises(ConflictError, match='It is now "Mine"'):
        edit(curator, description="Theirs", tissue="gut", expect={"description": "First"})
    assert curator.get("/bases/blood")["tissue"] == ""

    curator.set_policy(min_type_cells=5, expect={"min_type_cells": None})
    with pytest.raises(ConflictError, match="It is now 5"):
        curator.set_policy(min_type_cells=9, expect={"min_type_cells": None})


def test_the_form_saves_only_what_its_user_changed(api, curator, tmp_path):
    def save(**changes):
        typed = FIRST | {"description": "Two\r\nlines"} | changes
        return curator.http.post(f"{version}/describe", data=typed | {"shown": shown}).status_code

    curator.build(metadata=FIRST | {"description": "Two\nlines"})
    version = "http://registry/bases/blood/versions/1"
    shown = html.unescape(re.search('name="shown" value="([^"]*)"', curator.http.get(f"{version}/release").text)[1])
    edit(User(api, tmp_path, name="colleague"), description="A colleague's", license="CC0")

    assert save(tissue="gut", citation="") == 303
    assert save(license="MIT") == 409
    assert about(curator, "blood@1") == FIRST | {"description": "A colleague's", "license": "CC0", "citation": ""}
