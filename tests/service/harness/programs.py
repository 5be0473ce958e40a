"""Starts and stops other programs."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx

PATIENCE_SECONDS = 180
LONG = os.environ.get("SCTOP_TEST_LONG") == "1"
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def eventually(condition: Callable, seconds: float = PATIENCE_SECONDS):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value


def free_port() -> int:
    """Below the range that the system hands out, so that no connection takes it while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def answers(url: str) -> bool:
    try:
        return httpx.get(url, trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False


class Program:
    """A process, in a group of its own, that can be started again after it is stopped or killed."""

    def __init__(self, command, log: Path, *, ready=lambda: True, env=None, stop_signal=signal.SIGTERM, **options):
        self.log, self._command, self._ready, self._stop_signal = log, command, ready, stop_signal
        # The developer's own registry and cloud account must stay out of reach.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SCTOP_", "AWS_"))}
        self._options = options | {"env": inherited | {"PATH": PATH} | (env or {})}
        self.process: subprocess.Popen | None = None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self, *, wait: bool = True) -> Program:
        if not self.running:
            with self.log.open("ab") as log:
                streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                self.process = subprocess.Popen(self._command, start_new_session=True, **streams, **self._options)
        if wait:
            eventually(lambda: not self.running or self._ready())
            assert self.running, self.log.read_text()[-4000:]
        return self

    def stop(self) -> int | None:
        if self.running:
            self.process.send_signal(self._stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(60)
        self.kill()
        return self.process and self.process.returncode

    def kill(self) -> None:
        if self.running:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def __enter__(self) -> Program:
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_) -> None:
        self.stop()
