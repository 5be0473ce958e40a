"""What one user may hold of an API process at once, so that some of it is always left for the others."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from sctop_core.errors import BusyError
from sctop_service.accounts import Actor

# A short wait serves a burst in turn, where refusing at once would have every client back off.
_WAIT_SECONDS = 1


class Places:
    def __init__(self, refusal: str, each: int, total: int | None = None) -> None:
        self._refusal = refusal
        self._own: dict[int | None, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(each))
        self._common = [asyncio.Semaphore(total)] if total else []

    @asynccontextmanager
    async def held_by(self, actor: Actor) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(_WAIT_SECONDS):
                    for places in (self._own[actor.id], *self._common):
                        await stack.enter_async_context(places)
            except TimeoutError:
                raise BusyError(self._refusal) from None
            yield
