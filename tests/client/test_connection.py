"""The client against a scripted server."""

import fcntl

import httpx
import pytest

from sctop_client import Registry
from sctop_client.config import Target, address_file
from sctop_core import errors

URL = "http://registry.invalid"


def problem(status, code, **headers):
    return httpx.Response(status, json={"code": code, "detail": f"Because of {code}."}, headers=headers)


def scripted(*answers, **options):
    """A registry whose server gives these answers, the last for ever, and the list of the requests that it got."""
    requests = []

    def answer(request):
        requests.append(request)
        next_answer = answers[min(len(requests), len(answers)) - 1]
        if isinstance(next_answer, BaseException):
            raise next_answer
        return next_answer

    return Registry(URL, "secret", transport=httpx.MockTransport(answer), **options), requests


def test_passing_failures_of_a_safe_request_are_retried():
    answers = httpx.ReadError("reset"), httpx.Response(502), problem(429, "busy"), httpx.Response(200, json={"a": 1})
    registry, requests = scripted(*answers)

    assert registry.basis("pancreas") == {"a": 1}
    assert len(requests) == 4


def test_a_change_that_may_have_been_made_is_not_repeated():
    registry, requests = scripted(httpx.ConnectError("refused"), httpx.ReadError("reset"))

    with pytest.raises(errors.UnavailableError, match="Cannot reach"):
        registry.roll_back_alias("pancreas", "prod")
    assert len(requests) == 2


def test_retries_end_and_respect_retry_after():
    registry, requests = scripted(problem(429, "busy", **{"Retry-After": "30"}), retry_seconds=20)

    with pytest.raises(errors.BusyError):
        registry.basis("pancreas")
    assert len(requests) == 1


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (problem(409, "gate-failed"), errors.GateError, "Because of gate-failed"),
        (problem(400, "from-the-future"), errors.SctopError, "Because of"),
        (httpx.Response(200, text="<html>"), errors.UnavailableError, "not a scTOP registry"),
        (httpx.Response(404, json={"detail": "?"}), errors.UnavailableError, "404"),
        (httpx.Response(413, text="nginx"), errors.LimitError, "proxy"),
        (httpx.Response(301, headers={"Location": "https://new.invalid"}), errors.UnavailableError, "new.invalid"),
    ],
)
def test_answers_become_errors_that_name_the_cause(answer, error, message):
    registry, requests = scripted(answer)

    with pytest.raises(error, match=message):
        registry.basis("pancreas")
    assert len(requests) == 1


def test_lists_follow_every_page():
    pages = {"items": [1, 2], "next_offset": 2}, {"items": [3], "next_offset": None}
    registry, requests = scripted(*(httpx.Response(200, json=page) for page in pages))

    assert registry.list() == [1, 2, 3]
    assert requests[1].url.params["offset"] == "2"


def test_an_interrupted_wait_cancels_the_job():
    job = {"id": "j1", "state": "running", "stage": "", "progress": 0, "error": None}
    registry, requests = scripted(httpx.Response(202, json=job), KeyboardInterrupt(), httpx.Response(200))

    with pytest.raises(KeyboardInterrupt):
        registry.verify("pancreas@1")
    assert requests[-1].url.path == "/api/v1/jobs/j1/cancel"


@pytest.mark.parametrize("reference", ["../tokens", "Pancreas", "a@", "a@../../b", "a@1/files", "a@sha256:12", "a@1\n"])
def test_a_malformed_reference_makes_no_request(reference):
    registry, requests = scripted(httpx.Response(200))

    with pytest.raises(errors.InputError):
        registry.show(reference)
    assert not requests


def test_a_token_goes_only_to_the_server_that_it_was_set_for(monkeypatch):
    monkeypatch.setenv("SCTOP_URL", "https://lab.invalid/")
    monkeypatch.setenv("SCTOP_TOKEN", "secret\n")

    assert Target.choose(None, None, None).token == "secret"
    assert Target.choose("https://lab.invalid/api/v1", None, None).token == "secret"
    assert Target.choose("https://other.invalid", None, None).token is None


def test_the_home_token_goes_only_to_the_running_server_of_that_home(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("admin\n")
    address_file(tmp_path).write_text("http://127.0.0.1:8123\n")

    def token(url):
        return Target.choose(url, None, tmp_path).token

    assert token("http://localhost:8123") is None
    with address_file(tmp_path).open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert token("http://localhost:8123") == "admin"
        assert Target.choose("http://localhost:8123", None, tmp_path).own_address == "http://127.0.0.1:8123"
        assert token("http://[::1]:8123") is None
        assert token("http://localhost:8124") is None
        assert token("http://lab.invalid:8123") is None
        monkeypatch.setattr("socket.gethostname", lambda: "another-node-with-this-home")
        assert token("http://localhost:8123") is None


@pytest.mark.parametrize("url", ["localhost:8000", "http://me:hunter2@lab.invalid", "http://lab.invalid:port"])
def test_a_bad_address_is_refused_without_being_repeated(url):
    with pytest.raises(errors.InputError) as refusal:
        Registry(url)
    assert url not in str(refusal.value)
