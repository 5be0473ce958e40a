"""Scoring a dataset: starts the jobs, and gives their results to their owners."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sctop_core.errors import ConflictError, NotFoundError
from sctop_core.outputs import WRITERS
from sctop_service.accounts import Actor, Role, require
from sctop_service.bases.references import resolve
from sctop_service.context import Context
from sctop_service.datasets.files import use_dataset
from sctop_service.datasets.schemas import Reading
from sctop_service.jobs import JobInfo, enqueue
from sctop_service.jobs.queue import SHORT_JOB_BYTES, find_job
from sctop_service.scoring.schemas import ExplainDataset, Json, ResultFormat, ScoreDataset, StoredCells
from sctop_service.scoring.tasks import opened

if TYPE_CHECKING:
    from sctop_core.basis import Basis
    from sctop_core.explanation import Explanation
    from sctop_core.readers import Dataset
    from sctop_core.result import Result

_FILES = ("dataset", "annotations", "controls")
_READING = set(Reading.model_fields)


def start_scoring(context: Context, actor: Actor, reference: str, request: ScoreDataset) -> JobInfo:
    return _start(context, actor, "score", reference, request)


def start_explaining(context: Context, actor: Actor, reference: str, request: ExplainDataset) -> JobInfo:
    return _start(context, actor, "explain", reference, request)


def load_result(context: Context, actor: Actor, job_id: str) -> Result:
    """A finished job's result, which can explain and plot its cells."""
    _finished(context, actor, job_id)  # what is cached was checked when it was cached, and may have expired since
    return _cached_result(context, actor, job_id)


@contextmanager
def result_file(context: Context, actor: Actor, job_id: str, format: ResultFormat) -> Iterator[tuple[Path, str, Json]]:
    """A finished job's result in `format`, with a name to save it under and its provenance."""
    from sctop_core.wire.results import read_results

    payload, summary = _finished(context, actor, job_id)
    name = f"{payload['files']['dataset']['name'].partition('.')[0]}-{payload['reference']}.{format}"
    with context.scratch() as scratch:
        path = context.objects.local_path(summary["object"], scratch)
        if format != "binary":
            parts, about = read_results(path)
            path = scratch / "converted"
            WRITERS[format](parts, lambda: about, path)
        yield path, name, summary["provenance"]


def _start(context: Context, actor: Actor, kind: str, reference: str, request: StoredCells) -> JobInfo:
    require(actor, Role.READER)
    version = resolve(context, actor, reference)
    with context.transaction() as session:
        ids = request.model_dump(include=set(_FILES), exclude_none=True)
        datasets = {role: use_dataset(session, actor, dataset_id) for role, dataset_id in ids.items()}
        payload = {
            "reference": version.reference,
            "files": {role: {"name": dataset.name, "sha256": dataset.sha256} for role, dataset in datasets.items()},
            "reading": request.model_dump(include=_READING),
            "options": request.model_dump(mode="json", exclude={*_FILES, *_READING}),
        }
        title = f"{kind.capitalize()} {datasets['dataset'].name} with {version.reference}"
        long = sum(dataset.size for dataset in datasets.values()) > SHORT_JOB_BYTES
        return enqueue(session, kind, payload, actor, title=title, long=long)


def _finished(context: Context, actor: Actor, job_id: str) -> tuple[Json, Json]:
    with context.reading() as session:
        job = find_job(session, actor, job_id)
        if job.kind != "score":
            raise NotFoundError(f"The job {job_id} is not a scoring. Its result is at /jobs/{job_id}.")
        if job.result is None:
            raise ConflictError(f"The scoring has no result: its state is {job.state}. See /jobs/{job_id}.")
        return job.payload, job.result


# A page asks again at each click and each change of axis.
@lru_cache(maxsize=4)
def _cached_result(context: Context, actor: Actor, job_id: str) -> Result:
    from sctop_core.wire.results import read_result

    with result_file(context, actor, job_id, "binary") as (path, _, _):
        return read_result(path, _StoredQuery(context, actor, _finished(context, actor, job_id)[0]))


class _StoredQuery:
    """The file of a finished job, opened on use. The job has shown that reading it does not crash a process."""

    def __init__(self, context: Context, actor: Actor, payload: Json) -> None:
        self._context, self._actor, self._payload = context, actor, payload

    @cached_property
    def _opened(self) -> tuple[Basis, Dataset, Json]:
        files = ExitStack()
        weakref.finalize(self, files.close)
        return files.enter_context(opened(self._context, self._actor, self._payload))

    @property
    def data(self) -> Dataset:
        return self._opened[1]

    def explain(self, **question: Any) -> Explanation:
        basis, data, options = self._opened
        return basis.explain(data, orthologs=options["orthologs"], **question)
