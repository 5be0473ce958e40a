"""A registry that cannot be written is read, and refuses writes at once."""

import json
import os
import subprocess
import sys

import pytest

from sctop_core.errors import ReadOnlyError
from sctop_service.accounts.first_admin import local_token
from sctop_service.context import open_context
from sctop_service.settings import Settings
from tests.service.harness import Api, live_server
from tests.service.harness.programs import PATH, PATIENCE_SECONDS
from tests.service.harness.servers import environment
from tests.service.platform import atlas

# Root may write anywhere, unless it gives that up.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if sys.platform == "linux" and os.geteuid() == 0 else []


def sctop(settings, *arguments, status=0):
    command, env = [*UNPRIVILEGED, "sctop", *map(str, arguments)], environment(settings) | {"PATH": PATH}
    run = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert run.returncode == status, run.stderr
    return run.stderr if status else run.stdout


def read_only(settings):
    if settings.database_url is None:
        subprocess.run(["chmod", "-R", "a-w", settings.home], check=True)
        return settings
    url = f"{settings.database_url.get_secret_value()}%20-cdefault_transaction_read_only%3Don"
    return Settings(home=settings.home, storage_url=settings.storage_url, database_url=url)


@pytest.fixture
def frozen(settings, tmp_path):
    """With a version, and the job that would mirror it still waiting."""
    with open_context(settings) as context:
        local_token(context)
        atlas.build(api := Api(context), tmp_path)
        api.close()
    yield read_only(settings)
    subprocess.run(["chmod", "-R", "u+w", settings.home], check=True)


def test_commands_read_and_refuse_to_write(frozen, tmp_path):
    cells = atlas.write_cells(tmp_path, seed=1)
    assert [basis["name"] for basis in json.loads(sctop(frozen, "list", "--json"))] == ["atlas"]
    sctop(frozen, "score", "atlas", cells, "-o", tmp_path / "scores.csv")
    assert "Backed up 1 versions" in sctop(frozen, "admin", "backup", tmp_path / "backup")
    assert "Would remove 0" in sctop(frozen, "admin", "gc", "--dry-run")
    for change in (["build", "other", cells, "--label=cell_type"], ["withdraw", "atlas", "-mwhy"], ["admin", "gc"]):
        assert "read-only" in sctop(frozen, *change, status=2)


@pytest.mark.parametrize("settings", ["team"], indirect=True)
def test_a_server_on_a_standby_scores_and_does_not_have_writes_retried(frozen):
    with live_server(frozen) as server, server.client() as client:
        scored = client.post("/bases/atlas/versions/1/score", json=atlas.scoring_body(atlas.make_cells(n_cells=2)))
        refused = client.patch("/bases/atlas", json={"tissue": "gut"})
    assert (scored.status_code, refused.status_code, refused.json()["code"]) == (200, 409, ReadOnlyError.code)


@pytest.mark.parametrize("settings", ["embedded"], indirect=True)
def test_a_home_that_its_owner_has_open_shows_the_latest_changes(api, settings, tmp_path):
    local_token(api.context)
    atlas.build(api, tmp_path)
    try:
        assert "atlas@1" in sctop(read_only(settings), "list")
    finally:
        subprocess.run(["chmod", "-R", "u+w", settings.home], check=True)
