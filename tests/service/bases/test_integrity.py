import pytest
from sqlalchemy import text
from sqlalchemy.exc import IntegrityError

import sctop_core
from sctop_core.errors import BundleError
from sctop_service.bases import evidence
from sctop_service.bases.bundles import bundle_key, load_basis
from sctop_service.bases.references import resolve
from sctop_service.context import open_context
from sctop_service.settings import Settings
from tests.service.bases.curator import answer, atlas


def test_one_flipped_byte_in_any_stored_file_is_caught(api, curator, tmp_path):
    digest = curator.build()["version"]["digest"]
    objects, version = api.context.objects, resolve(api.context, api.actor("curator"), "blood@1")

    def replace(key, content):
        (tmp_path / "object").unlink(missing_ok=True)
        (tmp_path / "object").write_bytes(content)
        objects.put(key, tmp_path / "object")

    for file in curator.show("blood@1", "/files")["files"]:
        key = bundle_key(digest, file)
        content = b"".join(objects.read(key))
        replace(key, content[:-2] + bytes([content[-2] ^ 1]) + content[-1:])
        for use in (
            lambda: load_basis(api.context, version),
            lambda: curator.post("blood@1", "verify"),
            lambda: curator.show("blood@1", "/export"),
        ):
            with pytest.raises(BundleError, match="copy of blood@1"):
                use()
        replace(key, content)

    assert load_basis(api.context, version).reference == "blood@1"
    objects.delete(key)
    with pytest.raises(BundleError, match=file):
        curator.post("blood@1", "verify")


def test_a_version_loaded_from_one_registry_is_not_served_for_another(api, curator, tmp_path):
    curator.build()
    version = resolve(api.context, api.actor("curator"), "blood@1")
    load_basis(api.context, version)
    with open_context(Settings.embedded(tmp_path / "other")) as other, pytest.raises(BundleError, match="blood@1"):
        load_basis(other, version)


def test_a_rebuild_that_gives_other_arrays_fails(curator, monkeypatch):
    curator.build()
    assert max(curator.post("blood@1", "verify", rebuild=True)["differences"].values()) <= 1e-6
    drifted = sctop_core.build(atlas()[:-1].copy(), label="cell_type")
    monkeypatch.setattr(evidence, "apply_recipe", lambda *arguments, **options: drifted)
    with pytest.raises(BundleError, match=r"intact, but a rebuild differs .* xi by"):
        curator.post("blood@1", "verify", rebuild=True)


def test_the_database_itself_holds_the_invariants(api, curator):
    curator.build_many(3)
    curator.post("blood@1", "publish")
    curator.post("blood@1", "validations", kind="cross", folds=2)
    curator.alias(1)
    curator.post("blood@3", "withdraw", reason="doublets")
    for statement, rule in [
        ("UPDATE versions SET digest = 'other' WHERE number = 2", "versions_content_is_fixed"),
        ("UPDATE versions SET summary = '{}' WHERE number = 2", "versions_content_is_fixed"),
        ("UPDATE versions SET state = 'draft', withdrawal = NULL WHERE number = 3", "versions_state_moves_forward"),
        ("UPDATE versions SET override = 'invented' WHERE number = 1", "versions_state_moves_forward"),
        ("UPDATE versions SET state = 'withdrawn' WHERE number = 2", "ck_versions_withdrawal"),
        ("UPDATE versions SET state = 'published' WHERE number = 2", "ck_versions_published"),
        ("UPDATE versions SET state = 'withdrawn', withdrawal = 'why' WHERE number = 1", "(?i)foreign key"),
        ("UPDATE aliases SET version = 2", "(?i)foreign key"),
        ("UPDATE aliases SET version = 2, state = 'draft'", "ck_aliases_published"),
        ("DELETE FROM versions WHERE number = 2", "versions_are_kept"),
        ("DELETE FROM datasets", "(?i)foreign key"),
        ("DELETE FROM version_inputs", "version_inputs_are_kept"),
        ("DELETE FROM events", "events_are_kept"),
        ("UPDATE events SET actor = 'another'", "events_are_fixed"),
        ("UPDATE validations SET metrics = '{}'", "validations_are_fixed"),
    ]:
        with pytest.raises(IntegrityError, match=rule), api.context.transaction() as session:
            session.execute(text(statement))


def test_a_diff_names_the_types_and_the_cells_that_change(api, curator, reader):
    curator.build(publish=True)
    curator.derive("blood", {"merge": {"T": ["CD4+ T", "CD8 T"]}}, publish=True)
    changes = reader.get("/diff", old="blood@1", new="blood")
    assert (changes["new"], changes["types"]["added"], changes["cells"]) == ("blood@2", ["T"], None)

    body = {"old": "blood@1", "new": "blood@2", "on": {"dataset": reader.upload(atlas(1))}}
    cells = api.finish(answer(reader.http.post("/diff", json=body)))["cells"]
    assert {(move["from"], move["to"]) for move in cells["moves"][:2]} == {("CD4+ T", "T"), ("CD8 T", "T")}
    assert (cells["changed"], cells["total"]) == (sum(move["cells"] for move in cells["moves"]), 120)
