"""Runs one attempt at a job through its handler."""

import importlib
import logging
from collections.abc import Callable, Iterable

from sctop_core.errors import ReadOnlyError, SctopError, UnavailableError
from sctop_service.accounts import SYSTEM
from sctop_service.context import Context
from sctop_service.jobs.leases import Failure, Lease
from sctop_service.jobs.models import Job
from sctop_service.jobs.process import OUT_OF_MEMORY, PERSONAL_LOG
from sctop_service.jobs.run import Handler, Run
from sctop_service.objects import disk_errors

log = logging.getLogger(__name__)


def load_handlers(task_modules: Iterable[str]) -> dict[str, Handler]:
    modules = map(importlib.import_module, task_modules)
    return {kind: handler for module in modules for kind, handler in module.HANDLERS.items()}


def attempt_job(
    context: Context, handlers: dict[str, Handler], lease: Lease, progress: Callable[[str, float], None]
) -> Failure | None:
    try:
        with context.reading() as session:
            job = session.get_one(Job, lease.job_id)
            if job.owner and not job.owner.active:
                return Failure("The job's owner has been deactivated.")
            run = Run(context, lease, job.payload, job.owner.actor if job.owner else SYSTEM, progress)
        with disk_errors():
            result = handlers[job.kind](context, run)
        if not run.committed:
            run.commit(lambda session: result)
    except (UnavailableError, ReadOnlyError) as error:  # a database is read-only for a while in a failover
        log.warning("%s", error, extra={"fields": {"cause": repr(error.__cause__)}})
        return Failure(str(error), error.code, retry=True)
    except SctopError as error:
        return Failure(str(error), error.code)
    except MemoryError:
        return Failure(OUT_OF_MEMORY, crashed=True)
    except Exception as error:
        log.exception("a job failed unexpectedly")
        # Another library's message may hold an address or a password, so it goes only to the log.
        hint = f"The details are in the worker's log, which for local commands is {PERSONAL_LOG} under SCTOP_HOME."
        return Failure(f"The job hit an unexpected {type(error).__name__}. {hint}", crashed=True)
    return None
