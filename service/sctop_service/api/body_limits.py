"""How long a request's body may be, and how long it may take. FastAPI turns any error but its own into a 400."""

import asyncio
import time

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LEAST_BYTES_PER_SECOND = 8192
# FastAPI reads a JSON body before the token is checked, so until then little is taken. This fits any recipe.
_UNCHECKED_BYTES = 8 * 2**20
# Once unchecked bodies hold this much together, only small ones are taken.
_ALL_UNCHECKED_BYTES, _SMALL_BYTES = 256 * 2**20, 2**16


class LimitBody:
    """Refuses a body as soon as it is known to be too long or too slow. A route may set `request.state.body_limit`.

    Waiting for a body uses up `patience` seconds, and each byte wins some back. So a trickle ends like a silence.
    """

    def __init__(self, app: ASGIApp, limit: int, patience: float | None) -> None:
        self._app, self._limit, self._patience = app, min(limit, _UNCHECKED_BYTES), patience
        self._all_unchecked = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        state, received, unchecked, seconds_left = scope.setdefault("state", {}), 0, 0, self._patience

        def check(length: int) -> None:
            if length > (limit := state.get("body_limit", self._limit)):
                raise HTTPException(413, f"The request's body is over the limit of {limit:,} bytes. Send less at once.")
            if unchecked > _SMALL_BYTES and self._all_unchecked > _ALL_UNCHECKED_BYTES:
                raise HTTPException(429, "Many large requests are arriving. Try again shortly.", {"Retry-After": "1"})

        async def receive_within_limits() -> Message:
            nonlocal received, unchecked, seconds_left
            if not received:
                check(int(Headers(scope=scope).get("content-length", 0)))
            started = time.monotonic()
            message = await _within(seconds_left, receive)
            received += (length := len(message.get("body", b"")))
            if "body_limit" not in state:
                unchecked, self._all_unchecked = unchecked + length, self._all_unchecked + length
            check(received)
            if self._patience and seconds_left is not None and message.get("more_body"):
                won = length / _LEAST_BYTES_PER_SECOND - (time.monotonic() - started)
                seconds_left = min(seconds_left + won, self._patience)
            else:
                seconds_left = None  # what follows the body is the end of the connection
            return message

        try:
            return await self._app(scope, receive_within_limits, send)
        finally:
            self._all_unchecked -= unchecked


async def _within(seconds: float | None, receive: Receive) -> Message:
    try:
        async with asyncio.timeout(seconds):
            return await receive()
    except TimeoutError:
        detail = "The request's body stalled or came too slowly. Check the connection, and send it again."
        raise HTTPException(408, detail, {"Connection": "close"}) from None
