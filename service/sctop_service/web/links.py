"""The addresses that both routes and templates need."""

from sctop_service.api import paths
from sctop_service.jobs import JobInfo

API, VERSION = paths.PREFIX, paths.VERSION


def version(reference: str) -> str:
    """The page of a reference such as pancreas@3. The API has the same path under `API`."""
    name, _, suffix = reference.partition("@")
    return VERSION.format(name=name, version=suffix or "published")


def job(job: JobInfo) -> str:
    return f"/jobs/{job.id}"


def outcome(job: JobInfo) -> str | None:
    """The page that shows what a job made, if it has succeeded and there is one."""
    if job.result is None:
        return None
    if job.kind == "build":
        return version(job.result["version"]["reference"])
    pages = {"score": "results", "check": "checks", "inspect": "new"}
    return f"/{pages[job.kind]}/{job.id}" if job.kind in pages else None
