"""Keeps a worker running until a signal asks it to stop."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from sctop_core.errors import ReadOnlyError, UnavailableError
from sctop_service.context import Context, open_context
from sctop_service.jobs.worker import Worker
from sctop_service.logs import configure_logs
from sctop_service.settings import Settings
from sctop_service.writes import check_store, settle_write

log = logging.getLogger(__name__)


def work(settings: Settings) -> None:
    configure_logs(settings.log_level)
    stop = threading.Event()
    with open_context(settings) as context:
        check_at_start(context)
        with working(context):
            on_stop_signals(lambda *_: stop.set())
            stop.wait()


def check_at_start(context: Context) -> bool:
    """Refuses a store that denies the registry what it needs. Returns False where the registry is only to be read."""
    try:
        with context.transaction() as session:
            settle_write(session, "")  # changes nothing
    except ReadOnlyError as error:
        log.warning("%s", error)
        return False
    with suppress(UnavailableError):  # an outage will pass, and /readyz shows it meanwhile
        check_store(context)
    return True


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
