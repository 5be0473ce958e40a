"""The one place where errors become HTTP answers, as RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from sctop_core import errors
from sctop_service import logs
from sctop_service.faults import describe_faults

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type, int] = {
    errors.SctopError: 400,
    errors.AuthenticationError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.JobError: 409,
    errors.LimitError: 413,
    errors.InputError: 422,
    errors.BusyError: 429,
    errors.BundleError: 500,
    errors.StoreError: 500,
    errors.UnavailableError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "2"}}
_FRAMEWORK_CODES = {
    404: errors.NotFoundError.code,
    408: errors.UnavailableError.code,
    413: errors.LimitError.code,
    429: errors.BusyError.code,
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause and a remedy, for people.")
    code: str = Field(description="The kind of error, for programs.")
    request_id: str | None = Field(description="Finds the request in the server's log.")


def status_of(error: errors.SctopError) -> int:
    return next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    detail = detail.encode(errors="replace").decode()  # it may quote a request's text that is not valid Unicode
    title = HTTPStatus(status).phrase
    body = Problem(title=title, status=status, detail=detail, code=code, request_id=logs.request_id.get())
    return Response(body.model_dump_json(), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(errors.SctopError)
    async def refuse(request: Request, error: errors.SctopError) -> Response:
        if (status := status_of(error)) >= 500:
            request.state.cause = repr(error.__cause__ or error)
        return problem(status, error.code, str(error))

    @app.exception_handler(RequestValidationError)
    async def refuse_malformed(request: Request, error: RequestValidationError) -> Response:
        faults = describe_faults(error.errors(), lambda place: ".".join(map(str, place[1:] or place)))
        return problem(422, errors.InputError.code, f"The request cannot be used. {faults}")

    @app.exception_handler(HTTPException)
    async def refuse_for_framework(request: Request, error: HTTPException) -> Response:
        code = _FRAMEWORK_CODES.get(error.status_code, errors.InputError.code)
        return problem(error.status_code, code, error.detail, error.headers)
