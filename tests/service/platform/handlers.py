"""Jobs that misbehave in each way that a real one can."""

import ctypes
import os
import resource
import time
from pathlib import Path

from sctop_core.errors import ReadError, UnavailableError


def report_process(context, run):
    return {"pid": os.getpid(), "attempt": run.lease.attempt}


def wait_for_file(context, run):
    run.progress("waiting", 0.5)
    while not Path(run.payload["path"]).exists():
        time.sleep(0.02)
    return report_process(context, run)


def crash(context, run):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def hoard_memory(context, run):
    hoard = b"x" * 500 * 2**20
    time.sleep(120)
    return {"size": len(hoard)}


def refuse(context, run):
    raise ReadError("This file is truncated.")


def miss_a_store(context, run):
    raise UnavailableError("The store is down.")


def leak(context, run):
    raise RuntimeError("could not reach postgresql://sctop:hunter2@db")


_ALL = [report_process, wait_for_file, crash, hoard_memory, refuse, miss_a_store, leak]
HANDLERS = {handler.__name__: handler for handler in _ALL}
