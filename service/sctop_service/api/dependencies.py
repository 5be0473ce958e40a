"""What a route can ask for: the context, the caller, a page's bounds and a streamed body."""

from collections.abc import Iterator
from typing import Annotated

from anyio import from_thread, move_on_after
from fastapi import Depends, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

from sctop_service.accounts import Actor, Role, authenticate
from sctop_service.context import Context
from sctop_service.paging import Paging

_SILENCE_SECONDS = 120  # a sender that vanished without a word would hold its thread for ever


# Dependencies that do not block are async, which spares each a trip to the thread pool.
async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Service = Annotated[Context, Depends(_context)]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def _caller(request: Request, bearer: _Bearer) -> Actor:
    actor = authenticate(request.app.state.context, bearer.credentials if bearer else None)
    request.state.user = actor.name
    if actor.can(Role.READER):
        request.state.body_limit = request.app.state.context.settings.max_body_size
    return actor


async def _paging(
    limit: Annotated[int, Query(ge=1, le=1000)] = 100, offset: Annotated[int, Query(ge=0, lt=2**31)] = 0
) -> Paging:
    return Paging(limit=limit, offset=offset)


Caller = Annotated[Actor, Depends(_caller)]
Paged = Annotated[Paging, Depends(_paging)]


def body_blocks(request: Request) -> Iterator[bytes]:
    """A file that is the request's body, as it arrives, for a route that runs in a thread.

    The limit on bodies is lifted, since nothing is held in memory: the reader applies the limit on uploads.
    """
    request.state.body_limit = request.app.state.context.settings.max_upload_size
    stream = request.stream()

    async def next_block() -> bytes:
        with move_on_after(_SILENCE_SECONDS):
            return await anext(stream, b"")
        raise ClientDisconnect

    while block := from_thread.run(next_block):
        yield block
