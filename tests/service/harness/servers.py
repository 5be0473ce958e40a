"""`sctop serve` and `sctop worker` as the processes that they really are."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from pydantic import SecretStr

from sctop_service.context import open_context
from sctop_service.settings import Settings
from tests.service.harness.api import add_user
from tests.service.harness.programs import PATIENCE_SECONDS, Program, answers, free_port


def environment(settings: Settings) -> dict[str, str]:
    """The variables that give a process these settings, with the test's own S3 keys if it has some."""
    variables = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    for name in settings.model_fields_set:
        value = getattr(settings, name)
        value = value.get_secret_value() if isinstance(value, SecretStr) else value
        if value is not None:
            variables[f"SCTOP_{name.upper()}"] = ",".join(value) if isinstance(value, tuple) else str(value)
    return variables


def worker_program(settings: Settings, log: Path) -> Program:
    return Program(["sctop", "worker"], log, env=environment(settings))


class Server(Program):
    def __init__(self, settings: Settings, *, worker: bool = True) -> None:
        port = free_port()
        self.settings, self.url = settings, f"http://127.0.0.1:{port}"
        settings.home.mkdir(parents=True, exist_ok=True)
        command = ["sctop", "serve", "--port", str(port), "--worker" if worker else "--no-worker"]
        log = settings.home / f"serve-{port}.log"
        super().__init__(command, log, ready=lambda: answers(f"{self.url}/readyz"), env=environment(settings))

    @property
    def token(self) -> str:
        """The first admin's."""
        return (self.settings.home / "token").read_text().strip()

    def add_user(self, name: str, role: str) -> str:
        """Returns a token of theirs."""
        with open_context(self.settings) as context:
            return add_user(context, name, role)

    def client(self, token: str | None = None) -> httpx.Client:
        headers = {"Authorization": f"Bearer {token or self.token}"}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=PATIENCE_SECONDS, trust_env=False)


@contextmanager
def live_server(home: Path | Settings, **overrides) -> Iterator[Server]:
    """A server with a worker, on a free port. Given a folder, it is an embedded registry there."""
    settings = home if isinstance(home, Settings) else Settings.embedded(home)
    with Server(settings.model_copy(update={"shutdown_seconds": 1, **overrides})) as server:
        yield server
