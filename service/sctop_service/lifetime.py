"""Keeps a worker running until a signal asks it to stop."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from sctop_service.context import Context, open_context
from sctop_service.jobs.worker import Worker
from sctop_service.logs import configure_logs
from sctop_service.settings import Settings

log = logging.getLogger(__name__)


def work(settings: Settings) -> None:
    configure_logs(settings.log_level)
    stop = threading.Event()
    with open_context(settings) as context, working(context):
        on_stop_signals(lambda *_: stop.set())
        stop.wait()


@contextmanager
def working(context: Context) -> Iterator[None]:
    worker = Worker(context)
    context.on_enqueue = worker.adopt
    worker.start()
    log.info("worker started")
    try:
        yield
    finally:
        worker.stop(context.settings.shutdown_seconds)
        log.info("worker stopped")


def on_stop_signals(handler: Callable[[int, FrameType | None], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
