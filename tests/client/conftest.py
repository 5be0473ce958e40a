"""One real server for these tests, with `pancreas@1` published from the demo's cells."""

from importlib.resources import files
from pathlib import Path

import anndata
import pytest

import sctop_core
from sctop_client import Registry
from tests.service.harness import live_server

DEMO = Path(str(files("sctop_service.demo") / "data"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty cache, and no registry from the environment."""
    for name in ("SCTOP_URL", "SCTOP_TOKEN", "SCTOP_CACHE", "SCTOP_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SCTOP_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def atlas():
    return DEMO / "baron_donors_1_to_3.h5ad"


@pytest.fixture(scope="session")
def query():
    return DEMO / "baron_donor_4.h5ad"


@pytest.fixture
def cells(query):
    return anndata.read_h5ad(query)


@pytest.fixture(scope="session")
def core_basis(atlas):
    """What the server's `pancreas@1` must agree with."""
    return sctop_core.build(atlas, label="cell_type", group_by="donor")


@pytest.fixture(scope="session")
def server(tmp_path_factory, atlas):
    """Its small limits make the client split requests and uploads."""
    folder = tmp_path_factory.mktemp("server")
    with live_server(folder / "home", max_request_cells=100, upload_part_size=200_000) as server:
        with Registry(server.url, server.token, home=folder / "client") as registry:
            registry.build("pancreas", atlas, label="cell_type", group_by="donor", publish=True, tissue="pancreas")
        yield server


@pytest.fixture
def registry(server):
    with Registry(server.url, server.token) as registry:
        yield registry
