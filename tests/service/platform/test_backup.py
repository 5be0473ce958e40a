from contextlib import closing

import pytest

from sctop_core.errors import ConflictError, InputError
from sctop_service.accounts import authenticate
from sctop_service.context import open_context
from sctop_service.operations.backup import back_up, restore
from sctop_service.settings import Settings
from tests.service.harness import Api
from tests.service.platform import atlas


def quiet(stage, fraction):
    pass


@pytest.fixture
def laptop(tmp_path):
    with open_context(Settings.embedded(tmp_path / "laptop")) as context, closing(Api(context)) as api:
        atlas.build(api, tmp_path)
        curator = api.client("curator")
        api.finish(curator.post("/bases/atlas/versions/1/derive", json={"edit": {"drop": ["beta"]}, "reason": "why"}))
        curator.put("/bases/atlas/aliases/prod", json={"version": 1}).raise_for_status()
        api.client("reader").post("/datasets", params={"name": "private query"}, content=b"private")
        yield api


def catalogue(api, token):
    client = api.client(None)
    client.headers["Authorization"] = f"Bearer {token}"
    paths = ["/bases", "/events", "/tokens", "/bases/atlas/versions/prod", "/bases/atlas/versions/2"]
    return [client.get(path).raise_for_status().json() for path in paths]


def test_a_registry_moves_to_either_setup_and_back_unchanged(laptop, api, context, tmp_path):
    token = laptop.token("curator")
    api.token("admin")  # what a first start makes
    copied = back_up(laptop.context, tmp_path / "out", quiet)
    assert (copied.versions, copied.datasets, copied.damaged) == (2, 1, [])
    assert restore(context, tmp_path / "out", quiet) == copied
    assert catalogue(api, token) == catalogue(laptop, token)

    back_up(context, tmp_path / "back", quiet)
    with open_context(Settings.embedded(tmp_path / "again")) as again, closing(Api(again)) as returned:
        restore(again, tmp_path / "back", quiet)
        assert catalogue(returned, token) == catalogue(laptop, token)

    newcomer = api.client("curator", "newcomer")
    api.finish(newcomer.post("/bases/atlas/versions/2/verify", json={"rebuild": True}))
    derived = newcomer.post("/bases/atlas/versions/1/derive", json={"edit": {"drop": ["CD8 T"]}, "reason": "why"})
    assert api.finish(derived)["version"]["number"] == 3
    assert authenticate(context, laptop.token("reader")).role == "reader"


def test_damage_is_named_and_never_replaces_a_good_copy(laptop, tmp_path):
    back_up(laptop.context, tmp_path / "first", quiet)
    (dataset,) = (tmp_path / "first/objects/datasets").iterdir()
    good = dataset.read_bytes()
    atlas.build(laptop, tmp_path, "other", seed=3)
    (laptop.context.settings.home / "objects/datasets" / dataset.name).write_bytes(b"rotten")

    updated = back_up(laptop.context, tmp_path / "first", quiet)
    assert (updated.versions, updated.damaged, dataset.read_bytes()) == (3, [], good)
    assert back_up(laptop.context, tmp_path / "second", quiet).damaged == [f"datasets/{dataset.name}"]


def test_nothing_is_overwritten(laptop, tmp_path):
    with pytest.raises(ConflictError, match="other files"):
        back_up(laptop.context, laptop.context.settings.home, quiet)
    with pytest.raises(InputError, match="not a finished backup"):
        restore(laptop.context, tmp_path, quiet)
    back_up(laptop.context, tmp_path / "out", quiet)
    with pytest.raises(ConflictError, match="never overwrites"):
        restore(laptop.context, tmp_path / "out", quiet)


def test_a_backup_replaces_neither_another_registrys_nor_a_newer_one(laptop, context, tmp_path):
    back_up(laptop.context, tmp_path / "old", quiet)
    laptop.client("curator").post("/bases/atlas/versions/2/withdraw", json={"reason": "why"}).raise_for_status()
    back_up(laptop.context, tmp_path / "new", quiet)
    good = (tmp_path / "new/backup.db").read_bytes()
    with pytest.raises(ConflictError, match="another registry"):
        back_up(context, tmp_path / "new", quiet)

    restore(context, tmp_path / "old", quiet)
    with open_context(context.settings) as restored, closing(Api(restored)) as api:
        for tissue in ("gut", "lung"):  # a longer journal is not a later one
            with pytest.raises(ConflictError, match="newer state"):
                back_up(restored, tmp_path / "new", quiet)
            api.client("admin").patch("/bases/atlas", json={"tissue": tissue}).raise_for_status()
        assert back_up(restored, tmp_path / "old", quiet).versions == 2
    assert (tmp_path / "new/backup.db").read_bytes() == good
