"""A worker's handle on its child process, and the messages between them."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path

import psutil

from sctop_service.context import Context
from sctop_service.jobs.leases import Failure, Lease
from sctop_service.objects import disk_errors
from sctop_service.settings import Settings

OUT_OF_MEMORY = (
    "The job ran out of memory. Save the data as a sparse h5ad, which is read in pieces, or use a larger worker."
)


@dataclass(frozen=True)
class Setup:
    settings: Settings
    scratch: Path
    task_modules: tuple[str, ...]
    niceness: int
    logs: bool


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float


@dataclass(frozen=True)
class Finished:
    failure: Failure | None


class JobProcess:
    """A fresh interpreter. `multiprocessing` would import the user's script again, or fork a process with threads."""

    def __init__(self, context: Context, task_modules: tuple[str, ...], *, niceness: int, logs: bool) -> None:
        with disk_errors():
            self._scratch = Path(tempfile.mkdtemp(dir=context.scratch_root))
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sctop_service.jobs.child", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # ours may carry a command's JSON
                env=os.environ | {"TMPDIR": str(self._scratch)},  # so that `end` removes what a killed job leaves
                start_new_session=True,  # out of reach of the terminal's Ctrl-C
            )
        self._connection.send(Setup(context.settings, self._scratch, task_modules, niceness, logs))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def start(self, lease: Lease) -> None:
        self._connection.send(lease)

    def receive(self, seconds: float) -> Progress | Finished | None:
        try:
            return self._connection.recv() if self._connection.poll(seconds) else None
        except (EOFError, ConnectionError):
            return Finished(_crash(self._process.wait()))

    def memory(self) -> int:
        """Resident bytes, less mapped files, which the system can take back."""
        usage = psutil.Process(self._process.pid).memory_info()
        return int(usage.rss - getattr(usage, "shared", 0))

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        shutil.rmtree(self._scratch, ignore_errors=True)


def _crash(status: int) -> Failure:
    if status == -signal.SIGKILL:
        return Failure(f"The system killed the job's process, which usually means this: {OUT_OF_MEMORY}", crashed=True)
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return Failure(f"The job's process crashed ({cause}). Its file may be damaged: export it again.", crashed=True)
