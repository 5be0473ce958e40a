"""The process in which jobs run, one after another, so that a crash ends a job and not its worker."""

import gc
import os
import queue
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from sctop_service import logs
from sctop_service.context import Context
from sctop_service.jobs.attempt import attempt_job, load_handlers
from sctop_service.jobs.leases import Lease
from sctop_service.jobs.process import Finished, Progress, Setup
from sctop_service.mirror.connection import open_mlflow

_LONG_JOB_NICENESS = 5  # lets the API and short jobs go first on a shared machine


def main(worker: Connection) -> None:
    gc.set_threshold(50_000)  # importing makes many objects and no garbage
    # A service manager signals every process. It is for the worker to decide when a job stops.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with suppress(OSError):  # Linux only: when memory runs out, this process goes before the API or the database
        Path("/proc/self/oom_score_adj").write_text("1000")
    setup: Setup = worker.recv()
    duty = setup.duty
    if duty.lane == "long" and not duty.personal:
        os.nice(_LONG_JOB_NICENESS)
    leases: queue.Queue[Lease] = queue.Queue()
    threading.Thread(target=_listen, args=(worker, leases, setup.scratch), daemon=True).start()
    logs.configure_logs("error" if duty.personal else setup.settings.log_level)
    context = Context(setup.settings)
    context.scratch_root = setup.scratch
    handlers = load_handlers(duty.task_modules)
    if duty.lane == "system":
        with suppress(Exception), open_mlflow(context):  # only to load it early: the first job reports any fault
            pass
    sending = threading.Lock()

    def progress(stage: str, fraction: float) -> None:
        with sending:
            worker.send(Progress(stage, float(fraction)))

    while lease := leases.get():
        logs.job_id.set(lease.job_id)
        worker.send(Finished(attempt_job(context, handlers, lease, progress)))


def _listen(worker: Connection, leases: queue.Queue[Lease], scratch: Path) -> None:
    with suppress(EOFError, OSError):
        while True:
            leases.put(worker.recv())
    # The worker has died, and another will be given the job. Replacing this process stops the job before its files
    # go: were it still running, it could store half of them and commit.
    remove = "import shutil, sys; shutil.rmtree(sys.argv[1], ignore_errors=True)"
    os.execv(sys.executable, [sys.executable, "-Ic", remove, str(scratch.parent)])


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # the worker has died
        main(Connection(int(sys.argv[1])))
