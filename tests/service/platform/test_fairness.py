"""Whatever one user does, the others are served."""

import socket
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest

from sctop_service.api import bodies
from tests.service.harness import eventually, live_server
from tests.service.platform import atlas

pytestmark = pytest.mark.parametrize("settings", ["embedded"], indirect=True)

SCORE, UPLOAD = "/bases/atlas/versions/1/score", "/datasets?name=file"
CELLS = atlas.scoring_body(atlas.make_cells(n_cells=3))


@contextmanager
def stalled(server, token, path, sent=1):
    """A request whose body has begun, and never ends."""
    address = urlsplit(server.url)
    head = f"POST /api/v1{path} HTTP/1.1\r\nHost: registry\r\nAuthorization: Bearer {token}\r\n"
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall(f"{head}Content-Type: application/json\r\nContent-Length: 8000000\r\n\r\n".encode())
        connection.sendall(b" " * sent)
        yield connection


def test_stalled_requests_and_open_uploads_hold_up_no_one_else(api, settings, tmp_path):
    atlas.build(api, tmp_path)
    slow, other = api.token("reader", "slow"), api.token("reader", "other")
    with live_server(settings, body_timeout_seconds=600) as server, ExitStack() as stack:
        clients = {token: stack.enter_context(server.client(token)) for token in (slow, other)}
        for path in [SCORE] * 8 + [UPLOAD] * 250:
            stack.enter_context(stalled(server, slow, path))
        eventually(lambda: clients[slow].get("/me").status_code == 429)
        started = time.monotonic()
        assert clients[other].post(SCORE, json=CELLS).status_code == 200
        print(f"scored in {time.monotonic() - started:.3f} s")
        assert clients[other].post(UPLOAD, content=b"file").status_code == 201


def test_a_body_that_stalls_or_trickles_is_ended(api, settings, tmp_path):
    atlas.build(api, tmp_path)
    with live_server(settings, body_timeout_seconds=1) as server:
        for path, token in ((SCORE, server.token), (UPLOAD, server.token), ("/tokens", "none")):
            with stalled(server, token, path) as connection:
                assert connection.recv(12) == b"HTTP/1.1 408"
        with stalled(server, server.token, UPLOAD) as connection, pytest.raises(ConnectionError):
            eventually(lambda: not connection.send(b" "))


def test_bodies_that_come_before_their_token_is_checked_are_bounded_together(settings):
    with live_server(settings, body_timeout_seconds=600) as server, ExitStack() as stack:
        for _ in range(33):
            stack.enter_context(stalled(server, "none", "/tokens", sent=7_999_999))
        client = stack.enter_context(server.client())
        large = {"content": b'{"name": "large"}' + b" " * 5_000_000, "headers": {"Content-Type": "application/json"}}
        eventually(lambda: client.post("/tokens", **large).status_code == 429)
        assert client.post("/tokens", json={"name": "small"}).status_code == 201


def test_a_body_that_waited_on_disk_scores_the_same(api, tmp_path, monkeypatch):
    atlas.build(api, tmp_path)
    in_memory = api.client("reader").post(SCORE, json=CELLS).json()
    monkeypatch.setattr(bodies, "_MEMORY_BYTES", 0)
    monkeypatch.setattr(bodies, "_SMALL_BYTES", 0)
    assert api.client("reader").post(SCORE, json=CELLS).json()["scores"] == in_memory["scores"]
