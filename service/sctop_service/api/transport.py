"""Calls an ASGI application in this process. httpx's own transport for that is async, and buffers whole bodies."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress

import anyio
import httpx
from anyio.from_thread import start_blocking_portal
from starlette.types import ASGIApp, Message, Scope

_WANTS_BODY: Message = {"type": "wants body"}


class AppTransport(httpx.BaseTransport):
    """The application runs on a loop in another thread. Both bodies move in the caller's, a block at a time."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._resources = ExitStack()
        self._portal = self._resources.enter_context(start_blocking_portal())

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        messages = self._exchange(request)
        start = next(messages)
        return httpx.Response(start["status"], headers=start["headers"], stream=_Body(messages))

    def close(self) -> None:
        with suppress(RuntimeError):  # it was closed before
            self._portal.call(self._portal.stop, True)  # or an answer that was interrupted would wait to be read
        self._resources.close()

    def _exchange(self, request: httpx.Request) -> Generator[Message]:
        """What the application sends. Closing the generator is to the application a broken connection."""
        to_caller, from_app = anyio.create_memory_object_stream[Message]()
        to_app, from_caller = anyio.create_memory_object_stream[Message](1)

        async def receive() -> Message:
            with suppress(anyio.BrokenResourceError, anyio.EndOfStream):
                await to_caller.send(_WANTS_BODY)
                return await from_caller.receive()
            return {"type": "http.disconnect"}

        async def send(message: Message) -> None:
            with suppress(anyio.BrokenResourceError):
                return await to_caller.send(message)
            raise BrokenPipeError

        async def respond() -> None:
            with to_caller, from_caller:
                await self._app(_scope(request), receive, send)

        def hang_up() -> None:
            from_app.close()
            to_app.close()

        assert isinstance(request.stream, httpx.SyncByteStream)
        body = _request_messages(request.stream)
        task = self._portal.start_task_soon(respond)
        try:
            while message := self._portal.call(anext, from_app, None):
                if message is not _WANTS_BODY:
                    yield message
                elif part := next(body, None):
                    self._portal.call(to_app.send, part)
            task.result()
        finally:
            with suppress(RuntimeError):  # the transport was closed first
                self._portal.call(hang_up)


class _Body(httpx.SyncByteStream):
    def __init__(self, messages: Generator[Message]) -> None:
        self._messages = messages

    def __iter__(self) -> Iterator[bytes]:
        return (bytes(message.get("body", b"")) for message in self._messages)

    def close(self) -> None:
        self._messages.close()


def _request_messages(stream: httpx.SyncByteStream) -> Iterator[Message]:
    for block in stream:
        yield {"type": "http.request", "body": bytes(block), "more_body": True}
    yield {"type": "http.request", "body": b"", "more_body": False}


def _scope(request: httpx.Request) -> Scope:
    return {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": request.url.scheme,
        "server": (request.url.host, request.url.port),
        "path": request.url.path,
        "raw_path": request.url.raw_path.partition(b"?")[0],
        "query_string": request.url.query,
        "headers": [(name.lower(), value) for name, value in request.headers.raw],
    }
