"""Reads docker/compose.yaml as commands for this machine, so that the tests run what the containers do."""

import re
import secrets
import subprocess
from collections import defaultdict
from pathlib import Path

import yaml

from tests.service.harness.programs import PATH, free_port

COMPOSE_FILE = Path(__file__).parents[3] / "docker" / "compose.yaml"


class NativeCompose:
    """Only three things change: hosts become 127.0.0.1, ports become free ones, and volumes become folders."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.passwords = defaultdict(lambda: secrets.token_hex(16))
        self.ports = defaultdict(self._unused_port)
        text = re.sub(r"\$\{(\w+):\?[^}]*\}", lambda match: self.passwords[match[1]], COMPOSE_FILE.read_text())
        text = re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", text)
        self.services = yaml.safe_load(text)["services"]

    def command(self, name: str) -> list[str]:
        service = self.services[name]
        return [self._native(name, word) for word in [*service.get("entrypoint", []), *service["command"]]]

    def health_check(self, name: str) -> list[str]:
        return [self._native(name, word) for word in self.services[name]["healthcheck"]["test"][1:]]

    def is_healthy(self, name: str) -> bool:
        env = self.environment(name) | {"PATH": PATH}
        return subprocess.run(self.health_check(name), env=env, capture_output=True).returncode == 0

    def environment(self, name: str) -> dict[str, str]:
        return {key: self._native(name, value) for key, value in self.services[name].get("environment", {}).items()}

    def folder(self, name: str) -> Path:
        (self._folder / name).mkdir(exist_ok=True)
        return self._folder / name

    def _native(self, name: str, text: str) -> str:
        hosts = "|".join(self.services)
        text = re.sub(rf"\b(?:{hosts})(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        port = r"(?:^|(?<=port=)|(?<=grpc=)|(?<=127\.0\.0\.1:)|(?<=', ))\d{4,5}\b"
        text = re.sub(port, lambda match: str(self.ports[int(match[0])]), text)
        return re.sub(r"/var/lib/\w+|/data\b", lambda match: str(self.folder(name)), text)

    def _unused_port(self) -> int:
        return next(port for port in iter(free_port, None) if port not in self.ports.values())
