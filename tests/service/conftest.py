"""A test that uses `settings`, `context` or `api` runs twice: `-k embedded` or `-k team` picks one set-up."""

import os
import tempfile
from pathlib import Path

import pytest

from sctop_service.context import open_context
from sctop_service.settings import Settings
from tests.service.harness import Api
from tests.service.harness.team import Team


@pytest.fixture(scope="session")
def programs():
    # PostgreSQL's own user cannot enter pytest's folders.
    with tempfile.TemporaryDirectory(prefix="sctop-team-") as folder:
        Path(folder).chmod(0o755)
        team = Team(Path(folder))
        try:
            yield team
        finally:
            team.close()


@pytest.fixture
def team(programs, monkeypatch):
    """The team's programs, with boto3 pointed at their S3 and at nothing else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    no_files = {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
    for name, value in (programs.aws | no_files).items():
        monkeypatch.setenv(name, value)
    return programs


@pytest.fixture
def with_mlflow():
    """Gives the team set-up an empty `mlflow server`. Without it, mirroring goes to SQLite under the home folder."""


@pytest.fixture(params=["embedded", "team"])
def settings(request, tmp_path):
    """An empty registry. Override it with `settings.model_copy(update=...)` to change a setting."""
    if request.param == "embedded":
        return Settings.embedded(tmp_path / "home")
    team = request.getfixturevalue("team")
    mlflow_uri = team.empty_mlflow() if "with_mlflow" in request.fixturenames else None
    return team.new_registry(tmp_path / "home", mlflow_uri=mlflow_uri)


@pytest.fixture
def context(settings):
    with open_context(settings) as context:
        yield context


@pytest.fixture
def api(context):
    api = Api(context)
    yield api
    api.close()
