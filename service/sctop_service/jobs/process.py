"""A worker's handle on its child process, and the messages between them."""

import os
import signal
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path

import psutil

from sctop_core.files.temporary import TemporaryFolder
from sctop_service.context import Context
from sctop_service.jobs.leases import Failure, Lease
from sctop_service.objects import disk_errors
from sctop_service.settings import Settings

PERSONAL_LOG = "jobs.log"
_MEMORY_REMEDY = "Save the data as a sparse h5ad, which is read in pieces, or use a larger worker."
OUT_OF_MEMORY = f"The job ran out of memory. {_MEMORY_REMEDY}"


@dataclass(frozen=True)
class Duty:
    """What a slot is for."""

    lane: str
    personal: bool
    task_modules: tuple[str, ...]


@dataclass(frozen=True)
class Setup:
    settings: Settings
    scratch: Path
    duty: Duty


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float


@dataclass(frozen=True)
class Finished:
    failure: Failure | None


class JobProcess:
    """A fresh interpreter. `multiprocessing` would import the user's script again, or fork a process with threads."""

    def __init__(self, context: Context, duty: Duty) -> None:
        self._connection, theirs = Pipe()
        # A command's terminal is no place for a job's log.
        log_path = context.settings.home / PERSONAL_LOG
        with disk_errors(), theirs, log_path.open("ab") if duty.personal else nullcontext() as log:
            self._scratch = TemporaryFolder(context.scratch_root)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sctop_service.jobs.child", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # ours may carry a command's JSON
                stderr=log,
                env=os.environ | {"TMPDIR": str(self._scratch.path)},  # so that `end` removes what a killed job leaves
                start_new_session=True,  # out of reach of the terminal's Ctrl-C
            )
        self._connection.send(Setup(context.settings, self._scratch.path, duty))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def start(self, lease: Lease) -> None:
        self._connection.send(lease)

    def receive(self, seconds: float) -> Progress | Finished | None:
        try:
            return self._connection.recv() if self._connection.poll(seconds) else None
        except EOFError, ConnectionError:
            return Finished(_crash(self._process.wait()))

    def memory(self) -> int:
        """Resident bytes, less mapped files, which the system can take back."""
        usage = psutil.Process(self._process.pid).memory_info()
        return int(usage.rss - getattr(usage, "shared", 0))

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        self._scratch.close()


def _crash(status: int) -> Failure:
    if status == -signal.SIGKILL:
        return Failure(f"The job's process was killed, most likely for lack of memory. {_MEMORY_REMEDY}", crashed=True)
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return Failure(f"The job's process crashed ({cause}). Its file may be damaged: export it again.", crashed=True)
