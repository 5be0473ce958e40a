"""Opens MLflow: the configured server, or a SQLite store under SCTOP_HOME."""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL

from sctop_core.errors import StoreError, UnavailableError
from sctop_service.context import Context

# MLflow reads these from the environment alone. The job queue does the retrying, without holding a worker.
_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_WRONG_REQUEST = {"BAD_REQUEST", "INVALID_PARAMETER_VALUE", "INVALID_STATE", "MALFORMED_REQUEST"}


@contextmanager
def open_mlflow(context: Context) -> Iterator[Any]:
    """Gives an `MlflowClient`."""
    os.environ.update(_ENVIRONMENT)
    from mlflow import MlflowClient

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    configured = context.settings.mlflow_uri
    with mlflow_errors():
        uri = configured.get_secret_value() if configured else _embedded_store(context)
        yield MlflowClient(tracking_uri=uri, registry_uri=uri)


@contextmanager
def mlflow_errors() -> Iterator[None]:
    """A request that MLflow finds wrong would be wrong again. All else counts as an outage, and is tried again."""
    from mlflow.exceptions import MlflowException, RestException

    try:
        yield
    except MlflowException as error:
        # Only a server's own answer is quoted: other messages repeat the address, which may hold a password.
        said = error.message[:300] if isinstance(error, RestException) else error.error_code
        if error.error_code in _WRONG_REQUEST:
            raise StoreError(f"MLflow refused a change: {said}") from None
        raise UnavailableError(
            f"MLflow cannot be used ({said}). Check SCTOP_MLFLOW_URI, that the server is up, that its "
            "MLFLOW_SERVER_ALLOWED_HOSTS lists that host, and any MLFLOW_TRACKING_ credentials."
        ) from None


def _embedded_store(context: Context) -> str:
    path = context.settings.home / "mlflow.db"
    # MLflow's first start crashes when two overlap, and a kill part-way leaves a file that never opens again.
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with context.scratch() as scratch:
                _create_store(scratch / path.name, context.settings.home / "mlruns")
                (scratch / path.name).replace(path)
    return _sqlite_uri(path)


def _create_store(path: Path, artifacts: Path) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(_sqlite_uri(path), artifacts.as_uri()).engine.dispose()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")


def _sqlite_uri(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()
