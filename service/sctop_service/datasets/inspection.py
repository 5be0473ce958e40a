"""Looks inside a dataset. That is a job, because a damaged file can crash its reader."""

from contextlib import ExitStack
from typing import Any

import sctop_core
from sctop_service.accounts import Actor
from sctop_service.context import Context
from sctop_service.datasets.access import use_dataset
from sctop_service.datasets.files import dataset_path
from sctop_service.datasets.schemas import ReadOptions
from sctop_service.jobs import JobInfo, Run, enqueue
from sctop_service.jobs.queue import SHORT_JOB_BYTES


def request_inspection(context: Context, actor: Actor, dataset_id: str, options: ReadOptions) -> JobInfo:
    """The job's result is what `sctop inspect --json` prints."""
    with context.transaction() as session:
        dataset = use_dataset(session, actor, dataset_id)
        table = use_dataset(session, actor, options.annotations) if options.annotations else None
        payload = {
            "dataset": dataset.id,
            "annotations": table and table.id,
            "name": dataset.name,
            "files": {"source": dataset.sha256} | ({"annotations": table.sha256} if table else {}),
            "options": options.model_dump(exclude={"annotations"}),
        }
        long = dataset.size > SHORT_JOB_BYTES
        return enqueue(session, "inspect", payload, actor, title=f"Inspect {dataset.name}", long=long)


def inspect_dataset(context: Context, run: Run) -> dict[str, Any]:
    with ExitStack() as stack:
        paths: dict[str, Any] = {
            role: stack.enter_context(dataset_path(context, sha256)) for role, sha256 in run.payload["files"].items()
        }
        return {**sctop_core.inspect(**paths, name=run.payload["name"], **run.payload["options"])}
