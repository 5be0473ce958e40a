"""The routes of scoring."""

from collections.abc import AsyncIterator
from typing import IO, Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from sctop_core.results import MEDIA_TYPE
from sctop_service.accounts import Role, require
from sctop_service.api import Caller, Paged, Service
from sctop_service.api.paths import VERSION
from sctop_service.bases.references import join
from sctop_service.jobs import JobInfo
from sctop_service.objects.store import blocks_of
from sctop_service.paging import Page
from sctop_service.scoring import immediate, results, schemas, stored
from sctop_service.scoring.bodies import Body, Sent

router = APIRouter(tags=["scoring"])

_SCORE = Body(schemas.Scoring, schemas.ScoreCells, schemas.ScoreDataset)
_EXPLAIN = Body(schemas.Question, schemas.ExplainCells, schemas.ExplainDataset)
_JOB: dict[int | str, dict[str, Any]] = {202: {"model": JobInfo, "description": "A job, for a dataset"}}
_MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "h5ad": "application/x-hdf5",
    "binary": MEDIA_TYPE,
}

# Parsed JSON takes many times its size in memory.
_JSON_BYTES = 32 * 2**20


async def _place(request: Request, actor: Caller) -> AsyncIterator[None]:
    require(actor, Role.READER)
    async with request.app.state.scoring_places.held_by(actor):
        yield


async def _body(request: Request, context: Service, actor: Caller) -> AsyncIterator[IO[bytes]]:
    """The place is taken once the body is in, so a sender who stalls holds none."""
    require(actor, Role.READER)
    limit, state = context.settings.max_body_size, request.app.state
    request.state.body_limit = limit if _is_binary(request) else min(limit, _JSON_BYTES)
    async with state.waiting_bodies.received(request) as body, state.scoring_places.held_by(actor):
        yield body


_Content = Annotated[IO[bytes], Depends(_body, scope="function")]


@router.post(
    f"{VERSION}/score",
    openapi_extra=_SCORE.openapi(),
    responses={200: {"model": schemas.Scores, "content": {MEDIA_TYPE: {}}}, **_JOB},
)
def score(request: Request, context: Service, actor: Caller, name: str, version: str, content: _Content) -> Response:
    """Scores cells in the body at once, or starts a job for a dataset, whose result is at `/scores/{job_id}`."""
    from sctop_core.results.wire import encode_results, result_to_json

    body = _SCORE.parse(content.read(), _is_binary(request), context.settings.max_request_cells)
    if not isinstance(body, Sent):
        return _json(stored.start_scoring(context, actor, join(name, version), body), 202)
    as_binary = MEDIA_TYPE in request.headers.get("accept", "")
    result = immediate.score_cells(context, actor, join(name, version), body, as_json=not as_binary)
    if as_binary:
        return Response(b"".join(encode_results([result], lambda: result.about)), media_type=MEDIA_TYPE)
    return _json(result_to_json(result))


@router.post(
    f"{VERSION}/explain",
    openapi_extra=_EXPLAIN.openapi(),
    responses={200: {"model": schemas.Json}, **_JOB},
)
def explain(request: Request, context: Service, actor: Caller, name: str, version: str, content: _Content) -> Response:
    """The genes that raise and lower the score of a cell or a group. For a dataset, that is the job's result."""
    body = _EXPLAIN.parse(content.read(), _is_binary(request), context.settings.max_request_cells)
    if isinstance(body, Sent):
        return _json(immediate.explain_cells(context, actor, join(name, version), body).to_json())
    return _json(stored.start_explaining(context, actor, join(name, version), body), 202)


@router.get("/scores")
def list_results(context: Service, actor: Caller, paging: Paged) -> Page[schemas.ResultInfo]:
    """The results of your scoring jobs, newest first."""
    return results.list_results(context, actor, paging)


@router.delete("/scores/{job_id}", status_code=204)
def delete_result(context: Service, actor: Caller, job_id: str) -> None:
    """Removes a result and its job. The dataset that was scored stays."""
    results.delete_result(context, actor, job_id)


@router.get(
    "/scores/{job_id}",
    dependencies=[Depends(_place, scope="function")],
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
)
def download_scores(context: Service, actor: Caller, job_id: str, format: schemas.ResultFormat = "csv") -> Response:
    """A finished scoring job's scores and calls. They expire with the job."""
    with results.result_file(context, actor, job_id, format) as (path, name, provenance):
        headers = {
            "Content-Length": str(path.stat().st_size),
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='@')}",
            "Cache-Control": "private, no-store",
            "Sctop-Reference": provenance["reference"],
            "Sctop-Digest": provenance["digest"],
        }
        file = path.open("rb")  # stays readable when its folder is removed, however the download ends
    return StreamingResponse(blocks_of(file), headers=headers, media_type=_MEDIA_TYPES[format])


def _is_binary(request: Request) -> bool:
    return request.headers.get("content-type", "").startswith(MEDIA_TYPE)


def _json(document: Any, status: int = 200) -> Response:
    return Response(to_json(document), status, media_type="application/json")
