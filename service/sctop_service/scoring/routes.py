"""The routes of scoring."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from sctop_core.errors import BusyError, InputError
from sctop_core.wire import MEDIA_TYPE
from sctop_service.accounts import Role, require
from sctop_service.api import Caller, Service
from sctop_service.api.paths import VERSION
from sctop_service.bases.references import join
from sctop_service.jobs import JobInfo
from sctop_service.objects.store import blocks_of
from sctop_service.scoring import immediate, schemas, stored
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

# A short wait serves a burst in turn, where refusing at once would have every client back off.
_WAIT_SECONDS = 1
_STALL_SECONDS = 30
# Parsed JSON takes many times its size in memory.
_JSON_BYTES = 32 * 2**20


async def _slot(request: Request, context: Service, actor: Caller) -> AsyncIterator[None]:
    """Taken before the body is read, so the limit on concurrent scoring bounds memory too."""
    require(actor, Role.READER)
    state = request.app.state
    if not hasattr(state, "scoring_slots"):
        state.scoring_slots = asyncio.Semaphore(context.settings.max_concurrent_scoring)
    try:
        async with asyncio.timeout(_WAIT_SECONDS):
            await state.scoring_slots.acquire()
    except TimeoutError:
        raise BusyError("The registry is scoring as much at once as it may. Try again in a moment.") from None
    try:
        yield
    finally:
        state.scoring_slots.release()


_Slot = Depends(_slot, scope="function")


async def _content(request: Request, context: Service) -> bytes:
    limit = context.settings.max_body_size
    request.state.body_limit = limit if _is_binary(request) else min(limit, _JSON_BYTES)
    pieces = []
    try:
        async with asyncio.timeout(_STALL_SECONDS) as timeout:
            async for piece in request.stream():
                pieces.append(piece)
                timeout.reschedule(asyncio.get_running_loop().time() + _STALL_SECONDS)
    except TimeoutError:
        raise InputError(f"Nothing more of the body arrived for {_STALL_SECONDS} seconds. Send it again.") from None
    return b"".join(pieces)


_Content = Annotated[bytes, Depends(_content)]


@router.post(
    f"{VERSION}/score",
    dependencies=[_Slot],
    openapi_extra=_SCORE.openapi(),
    responses={200: {"model": schemas.Scores, "content": {MEDIA_TYPE: {}}}, **_JOB},
)
def score(request: Request, context: Service, actor: Caller, name: str, version: str, content: _Content) -> Response:
    """Scores cells in the body at once, or starts a job for a dataset, whose result is at `/scores/{job_id}`."""
    from sctop_core.wire.results import encode_results, result_to_json

    body = _SCORE.parse(content, _is_binary(request), context.settings.max_request_cells)
    if not isinstance(body, Sent):
        return _json(stored.start_scoring(context, actor, join(name, version), body), 202)
    as_binary = MEDIA_TYPE in request.headers.get("accept", "")
    result = immediate.score_cells(context, actor, join(name, version), body, as_json=not as_binary)
    if as_binary:
        return Response(b"".join(encode_results([result], lambda: result.about)), media_type=MEDIA_TYPE)
    return _json(result_to_json(result))


@router.post(
    f"{VERSION}/explain",
    dependencies=[_Slot],
    openapi_extra=_EXPLAIN.openapi(),
    responses={200: {"model": schemas.Json}, **_JOB},
)
def explain(request: Request, context: Service, actor: Caller, name: str, version: str, content: _Content) -> Response:
    """The genes that raise and lower the score of a cell or a group. For a dataset, that is the job's result."""
    body = _EXPLAIN.parse(content, _is_binary(request), context.settings.max_request_cells)
    if isinstance(body, Sent):
        return _json(immediate.explain_cells(context, actor, join(name, version), body).to_json())
    return _json(stored.start_explaining(context, actor, join(name, version), body), 202)


@router.get(
    "/scores/{job_id}",
    dependencies=[_Slot],
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
)
def download_scores(context: Service, actor: Caller, job_id: str, format: schemas.ResultFormat = "csv") -> Response:
    """A finished scoring job's scores and calls. They expire with the job."""
    with stored.result_file(context, actor, job_id, format) as (path, name, provenance):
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
