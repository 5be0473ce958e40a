import pytest

from tests.service.bases.curator import User


@pytest.fixture
def curator(api, tmp_path):
    return User(api, tmp_path)


@pytest.fixture
def reader(api, tmp_path):
    return User(api, tmp_path, "reader")
