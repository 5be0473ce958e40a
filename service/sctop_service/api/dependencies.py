"""What a route can ask for: the context, the caller and a page's bounds."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from sctop_service.accounts import Actor, Role, authenticate
from sctop_service.context import Context
from sctop_service.paging import Paging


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


# For a route that only waits: a pipeline may have any number of jobs to wait for.
WaitingCaller = Annotated[Actor, Depends(_caller)]


async def _admitted(request: Request, actor: WaitingCaller) -> AsyncIterator[Actor]:
    async with request.app.state.request_places.held_by(actor):
        yield actor


Caller = Annotated[Actor, Depends(_admitted, scope="function")]
Paged = Annotated[Paging, Depends(_paging)]
