"""What every request passes through. Plain ASGI, since Starlette's helper class costs a task for each request."""

import logging
import re
import time
import uuid

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sctop_client.config import IDENTITY_HEADER
from sctop_core.errors import SctopError
from sctop_service import logs
from sctop_service.api.metrics import Metrics
from sctop_service.api.problems import problem

log = logging.getLogger(__name__)

_CLIENT_GONE = 499  # nginx's number for it
_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)


class Observe:
    """Gives a request its id, its line in the log and its place in the metrics, and its answer the registry's id."""

    def __init__(self, app: ASGIApp, metrics: Metrics, identity: str) -> None:
        self._app, self._metrics, self._identity = app, metrics, identity

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else uuid.uuid4().hex
        logs.request_id.set(request_id)
        state = scope.setdefault("state", {})
        started, status = time.perf_counter(), None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update({"X-Request-ID": request_id, IDENTITY_HEADER: self._identity})
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect, BrokenPipeError:
            status = _CLIENT_GONE
        except Exception:
            log.exception("a request failed unexpectedly")
            if status is not None:
                raise  # the server then breaks the connection, so that half a download cannot pass for a whole one
            detail = f"The registry hit an unexpected error. Its log has the details under the id {request_id}."
            await problem(500, SctopError.code, detail)(scope, receive, send_with_id)
        finally:
            seconds = time.perf_counter() - started
            self._metrics.record(scope, status or _CLIENT_GONE, seconds)
            # The query is left out, since a sign-in link has its code there.
            fields = {"method": scope["method"], "path": scope["path"], "status": status, "seconds": round(seconds, 4)}
            log.info("request", extra={"fields": fields | {"user": state.get("user"), "cause": state.get("cause")}})
