"""The results of scoring jobs, for their owners."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from threading import Condition
from typing import TYPE_CHECKING, Any

from cachetools import TTLCache, cached
from sqlalchemy import select

import sctop_core
from sctop_core.errors import ConflictError, NotFoundError
from sctop_core.results.outputs import write_results
from sctop_service.accounts import Actor, Role, require
from sctop_service.context import Context
from sctop_service.jobs import delete_job
from sctop_service.jobs.models import Job
from sctop_service.jobs.queue import find_job
from sctop_service.paging import Page, Paging, paginate
from sctop_service.scoring.opening import opened
from sctop_service.scoring.schemas import Json, ResultFormat, ResultInfo

if TYPE_CHECKING:
    from sctop_core.results.explanation import Question

_CACHE_BYTES, _CACHE_SECONDS = 2**30, 600
_MOST_CACHED = 8  # each may also hold its dataset, on disk


def list_results(context: Context, actor: Actor, paging: Paging) -> Page[ResultInfo]:
    def describe(job: Job) -> ResultInfo:
        assert job.result
        assert job.finished_at
        return ResultInfo(
            id=job.id,
            dataset_name=job.payload["files"]["dataset"]["name"],
            reference=job.payload["reference"],
            rows=job.result["cells"],
            size=job.result_size,
            created_at=job.finished_at,
            expires_at=job.finished_at + timedelta(seconds=context.settings.retention_seconds),
        )

    require(actor, Role.READER)
    query = select(Job).filter_by(owner_id=actor.id, kind="score", state="succeeded")
    with context.reading() as session:
        return paginate(session, query.order_by(Job.created_at.desc(), Job.id), paging, describe)


def delete_result(context: Context, actor: Actor, job_id: str) -> None:
    _finished(context, actor, job_id)
    delete_job(context, actor, job_id)
    with _loading:
        _results.pop((context, actor, job_id), None)


def load_result(context: Context, actor: Actor, job_id: str) -> sctop_core.Result:
    """A finished job's result, which can explain and plot its cells."""
    _finished(context, actor, job_id)  # what is cached was checked when it was cached, and may have expired since
    return _cached_result(context, actor, job_id)


@contextmanager
def result_file(context: Context, actor: Actor, job_id: str, format: ResultFormat) -> Iterator[tuple[Path, str, Json]]:
    """A finished job's result in `format`, with a name to save it under and its provenance."""
    from sctop_core.results.wire import read_results

    payload, summary = _finished(context, actor, job_id)
    name = f"{payload['files']['dataset']['name'].partition('.')[0]}-{payload['reference']}.{format}"
    with context.scratch() as scratch:
        path = context.objects.local_path(summary["object"], scratch)
        if format != "binary":
            parts, about = read_results(path)
            path = scratch / "converted"
            write_results(format, parts, lambda: about, path)
        yield path, name, summary["provenance"]


def _finished(context: Context, actor: Actor, job_id: str) -> tuple[Json, Json]:
    with context.reading() as session:
        job = find_job(session, actor, job_id)
        if job.kind != "score":
            raise NotFoundError(f"The job {job_id} is not a scoring. Its result is at /jobs/{job_id}.")
        if job.result is None:
            raise ConflictError(f"The scoring has no result: its state is {job.state}. See /jobs/{job_id}.")
        return job.payload, job.result


def _footprint(result: sctop_core.Result) -> int:
    """Each cell's id counts as a short text. The calls' texts are shared by the cells."""
    tables = 3 if result.extras else 1
    size = tables * result.scores.memory_usage(index=False).sum() + result.calls.memory_usage(index=False).sum()
    return max(int(size) + 80 * len(result.scores), _CACHE_BYTES // _MOST_CACHED)


# A page asks again at each click and each change of axis.
_results: TTLCache[Any, Any] = TTLCache(_CACHE_BYTES, _CACHE_SECONDS, getsizeof=_footprint)
_loading = Condition()


@cached(_results, condition=_loading)
def _cached_result(context: Context, actor: Actor, job_id: str) -> sctop_core.Result:
    from sctop_core.results.wire import read_result

    with result_file(context, actor, job_id, "binary") as (path, _, _):
        return read_result(path, _StoredQuery(context, actor, _finished(context, actor, job_id)[0]))


class _StoredQuery:
    """The file of a finished job, opened on use. The job has shown that reading it does not crash a process."""

    def __init__(self, context: Context, actor: Actor, payload: Json) -> None:
        self._context, self._actor, self._payload = context, actor, payload

    @cached_property
    def _opened(self) -> tuple[sctop_core.Basis, sctop_core.Dataset, Json]:
        files = ExitStack()
        weakref.finalize(self, files.close)
        return files.enter_context(opened(self._context, self._actor, self._payload))

    @property
    def data(self) -> sctop_core.Dataset:
        return self._opened[1]

    def explain(self, question: Question) -> sctop_core.Explanation:
        basis, data, options = self._opened
        return basis.explain(data, orthologs=options["orthologs"], **vars(question))
