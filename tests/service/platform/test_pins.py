"""A cached `name@1`, when the registry at its address has been restored or replaced."""

import os
import shutil
from contextlib import closing, contextmanager

import pytest

from sctop_client import Registry
from sctop_core.errors import ConflictError
from sctop_service.accounts.first_admin import local_token
from sctop_service.context import open_context
from sctop_service.operations.backup import back_up, restore
from sctop_service.settings import Settings
from tests.service.harness import Api
from tests.service.platform import atlas


class Place:
    """An address at which one registry after another can live: a server's, or an embedded one's folder."""

    def __init__(self, folder, is_server):
        self.folder, self.home, self._is_server = folder, folder / "home", is_server

    @contextmanager
    def open(self):
        with open_context(Settings.embedded(self.home)) as context, closing(Api(context)) as api:
            yield api

    def build(self, seed):
        with self.open() as api:
            api._tokens["curator"] = local_token(api.context)
            digest = atlas.build(api, self.folder, seed=seed)["digest"]
            api.mirror()
            return digest

    def pull(self, reference):
        if not self._is_server:
            with Registry(home=self.home) as registry:
                return registry.pull(reference)
        with self.open() as api:
            return Registry("http://registry", local_token(api.context), transport=api.transport).pull(reference)


@pytest.fixture(params=["server", "embedded"])
def place(request, tmp_path, monkeypatch):
    monkeypatch.setenv("SCTOP_CACHE", str(tmp_path / "cache"))
    return Place(tmp_path, request.param == "server")


def test_a_number_that_a_restored_registry_issued_again_is_an_error(place, tmp_path, caplog):
    place.build(0)
    with place.open() as api:
        back_up(api.context, tmp_path / "backup", lambda stage, fraction: None)
    old = place.build(1)
    place.pull("atlas@2")
    shutil.rmtree(place.home)
    with place.open() as api:
        restore(api.context, tmp_path / "backup", lambda stage, fraction: None)
    assert place.pull("atlas@2").digest == old
    assert "no longer has atlas@2" in caplog.text

    new = place.build(2)
    assert place.pull("atlas").digest == new
    assert [place.pull(f"atlas@sha256:{digest[:12]}").digest for digest in (old, new)] == [old, new]
    with pytest.raises(ConflictError, match=f"was atlas@sha256:{old[:12]}.*now atlas@sha256:{new[:12]}") as refusal:
        place.pull("atlas@2")
    next(tmp_path.rglob("atlas@2.ref")).unlink()
    assert "atlas@2.ref" in str(refusal.value)
    assert place.pull("atlas@2").digest == new


def test_another_registry_at_the_address_has_numbers_of_its_own(place, caplog):
    old = place.build(0)
    place.pull("atlas@1")
    shutil.rmtree(place.home)
    new = place.build(1)
    assert [place.pull(reference).digest for reference in ("atlas@1", f"atlas@sha256:{old}")] == [new, old]
    assert "Another registry" in caplog.text


def test_a_cached_number_learns_of_a_withdrawal_elsewhere(place):
    place.build(0)
    place.pull("atlas@1")
    with place.open() as api:
        api.client("curator").post("/bases/atlas/versions/1/withdraw", json={"reason": "why"}).raise_for_status()
    assert place.pull("atlas@1").notice == "atlas@1 was withdrawn: why"


@pytest.mark.parametrize("place", ["embedded"], indirect=True)
def test_a_home_that_another_machine_has_open_is_not_waited_for(place, caplog):
    digest = place.build(0)
    place.pull("atlas@1")
    marker = place.home / "in-use" / "kernel_process_node"
    marker.touch()
    os.utime(marker, (2**32, 2**32))
    assert (place.pull("atlas@1").digest, caplog.text) == (digest, "")
