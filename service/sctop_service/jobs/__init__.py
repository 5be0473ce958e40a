"""Work that outlasts a request: a leased queue in the registry's database, and the workers that run it."""

from sctop_service.jobs.queue import cancel_job, delete_job, enqueue, find_job, get_job, list_jobs
from sctop_service.jobs.run import Handler, Run
from sctop_service.jobs.schemas import JobInfo

__all__ = ["Handler", "JobInfo", "Run", "cancel_job", "delete_job", "enqueue", "find_job", "get_job", "list_jobs"]
