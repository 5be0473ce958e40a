"""Machines that share an embedded registry through a network folder take turns."""

import fcntl
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from sctop_client import Registry
from sctop_core.errors import ConflictError
from sctop_service import occupancy
from sctop_service.context import open_context
from sctop_service.settings import Settings
from tests.service.harness import eventually
from tests.service.platform import atlas


@pytest.fixture
def settings(tmp_path):
    return Settings.embedded(tmp_path / "home")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(occupancy, "_PATIENCE_SECONDS", 0)


@pytest.fixture
def other_machines_marker(settings):
    """Fresh but not locked, as through a mount that keeps locks to itself."""
    marker = settings.home / "in-use" / "kernel_process_node_7"
    marker.parent.mkdir(parents=True)
    marker.touch()
    os.utime(marker, (2**32, 2**32))
    return marker


@pytest.mark.usefixtures("impatient")
def test_a_second_machine_is_refused_until_the_last_program_of_the_first_ends(settings, monkeypatch):
    with open_context(settings):
        open_context(settings).close()
        monkeypatch.setattr(occupancy, "this_machine", lambda: "second")
        with pytest.raises(ConflictError, match="sctop serve"):
            open_context(settings)
    open_context(settings).close()
    assert list((settings.home / "in-use").iterdir()) == []


def test_a_machine_waits_for_its_turn_before_it_touches_the_database(settings, other_machines_marker, caplog):
    with ThreadPoolExecutor() as pool:
        opening = pool.submit(open_context, settings)
        eventually(lambda: "Waiting for node_7" in caplog.text)
        assert not (settings.home / "registry.db").exists()
        other_machines_marker.unlink()
        opening.result().close()
    assert (settings.home / "registry.db").exists()


@pytest.mark.usefixtures("impatient")
def test_a_suspended_program_keeps_its_turn_and_a_killed_one_does_not(settings, other_machines_marker):
    os.utime(other_machines_marker, (0, 0))
    with other_machines_marker.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with pytest.raises(ConflictError, match="open on node_7"):
            open_context(settings)
    with open_context(settings):
        assert not other_machines_marker.exists()


def test_a_running_program_keeps_its_marker_fresh(settings, monkeypatch):
    monkeypatch.setattr(occupancy, "_REFRESH_SECONDS", 0.01)
    with open_context(settings):
        [marker] = (settings.home / "in-use").iterdir()
        os.utime(marker, (0, 0))
        assert eventually(lambda: marker.stat().st_mtime) > 0


@pytest.mark.usefixtures("impatient")
def test_a_cached_version_scores_while_another_machine_has_the_registry(settings, monkeypatch):
    cells = atlas.make_cells()
    with Registry(home=settings.home) as first:
        first.build("atlas", cells, label="cell_type", publish=True)
        expected = first.pull("atlas@1").score(cells).scores
        monkeypatch.setattr(occupancy, "this_machine", lambda: "second")
        with Registry(home=settings.home) as second:
            assert second.pull("atlas@1").score(cells).scores.equals(expected)
            with pytest.raises(ConflictError, match="one machine at a time"):
                second.show("atlas")
