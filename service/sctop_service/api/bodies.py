"""Takes in large bodies in ways that a slow sender can hold up no one else with."""

import math
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from anyio import CapacityLimiter, from_thread, to_thread
from fastapi import Request

from sctop_service.objects import disk_errors

_MEMORY_BYTES, _SMALL_BYTES = 512 * 2**20, 2**20


class WaitingBodies:
    """Whole bodies, until their turn comes. Once memory holds enough of them, further large ones wait on disk."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._bytes = str(folder) if folder else None, 0

    @asynccontextmanager
    async def received(self, request: Request) -> AsyncIterator[IO[bytes]]:
        size = 0
        with SpooledTemporaryFile(dir=self._folder) as body:
            try:
                async for piece in request.stream():
                    size, self._bytes = size + len(piece), self._bytes + len(piece)
                    with disk_errors():
                        if self._bytes > _MEMORY_BYTES and size > _SMALL_BYTES:
                            body.rollover()
                        body.write(piece)
                body.seek(0)
                yield body
            finally:
                self._bytes -= size


async def stream_body[Outcome](request: Request, store: Callable[[Iterator[bytes]], Outcome]) -> Outcome:
    """Gives `store` a file that is the request's body, as it arrives, in a thread that other requests do not need.

    The limit on bodies is lifted, since nothing is held in memory: `store` applies the limit on uploads.
    """
    request.state.body_limit = request.app.state.context.settings.max_upload_size
    stream = request.stream()
    blocks = iter(lambda: from_thread.run(anext, stream, b""), b"")
    return await to_thread.run_sync(store, blocks, limiter=CapacityLimiter(math.inf))
