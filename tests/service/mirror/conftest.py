import pytest

from sctop_service.mirror.connection import open_mlflow
from tests.service.bases.conftest import curator

__all__ = ["curator"]


@pytest.fixture
def mlflow(with_mlflow, context):
    """A client of the store that the registry mirrors to."""
    with open_mlflow(context) as client:
        return client
