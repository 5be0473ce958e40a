from functools import cache

import anndata
import pytest

import sctop_core
from tests.core.naive import generated


@pytest.fixture(scope="session")
def labelled(shared_data):
    return cache(lambda name: anndata.read_h5ad(shared_data / "labelled" / f"{name}.h5ad"))


@pytest.fixture
def reference():
    return generated(seed=0)


@pytest.fixture
def query():
    return generated(seed=1, cells=30)


@pytest.fixture(scope="session")
def basis():
    return sctop_core.build(generated(seed=0), label="cell_type")
