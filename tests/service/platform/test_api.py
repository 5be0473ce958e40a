"""What all routes share: problem details, limits, request ids, logs, health and metrics."""

import json
import logging

import pytest
from sqlalchemy import event

from sctop_service.logs import JsonFormatter

embedded_only = pytest.mark.parametrize("settings", ["embedded"], indirect=True)
ROOT = "http://registry"


@pytest.fixture
def log_lines(caplog):
    caplog.handler.setFormatter(JsonFormatter())
    caplog.set_level(logging.INFO, "sctop_service")
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


@embedded_only
def test_every_refusal_is_a_problem_with_a_code(api):
    reader = api.client("reader")
    answers = {
        (401, "unauthenticated"): api.client(None).get("/me"),
        (403, "forbidden"): reader.get("/users"),
        (404, "not-found"): reader.get("/nothing"),
        (405, "invalid-input"): reader.delete("/me"),
        (422, "invalid-input"): reader.post("/tokens", json={"name": "t", "days": "soon"}),
    }
    for (status, code), answer in answers.items():
        problem = answer.json()
        assert answer.headers["Content-Type"] == "application/problem+json"
        assert (answer.status_code, problem["status"], problem["code"]) == (status, status, code)
        assert problem["request_id"] == answer.headers["X-Request-ID"]
    assert "days: Input should be a valid number" in problem["detail"]


def test_text_that_a_database_cannot_hold_is_refused(api):
    reader = api.client("reader")
    assert reader.get("/jobs/a%00b").status_code in {404, 422}
    half_a_character = {"content": r'{"name": "\ud800"}', "headers": {"Content-Type": "application/json"}}
    assert reader.post("/tokens", **half_a_character).status_code == 422


@embedded_only
def test_a_long_body_is_refused_before_it_is_read(api):
    sent = []

    def endless():
        while True:
            sent.append(2**20)
            yield bytes(2**20)

    assert api.client(None).post("/tokens", content=endless()).json()["code"] == "too-large"
    assert sum(sent) < 10 * 2**20
    sent.clear()
    stated = api.client("reader").post("/tokens", content=endless(), headers={"Content-Length": str(2**40)})
    assert (stated.status_code, sent) == (413, [])


@embedded_only
def test_the_log_has_each_request_by_id_and_no_secret(api, log_lines):
    reader = api.client("reader")
    secret = reader.post("/tokens", json={"name": "t"}, headers={"X-Request-ID": "from-proxy"}).json()["secret"]
    reader.get("/me", params={"code": secret}, headers={"X-Request-ID": "two words"})
    first, second = log_lines()
    expected = {"request_id": "from-proxy", "path": "/api/v1/tokens", "status": 201, "user": "reader"}
    assert expected.items() <= first.items()
    assert second["request_id"] != "two words"
    assert "sctop_" not in json.dumps([first, second]).replace("sctop_service", "")


@embedded_only
def test_an_unexpected_error_is_logged_and_not_shown(api, context, log_lines):
    reader = api.client("reader")

    @event.listens_for(context.engine, "checkout")
    def fail(*_):
        raise RuntimeError("inner detail")

    answer = reader.get("/me")
    assert answer.status_code == 500
    assert "inner detail" not in answer.text
    assert any("inner detail" in line.get("exception", "") for line in log_lines())


def test_metrics_count_routes_and_jobs(api):
    reader = api.client("reader")
    dataset = reader.post("/datasets", params={"name": "file"}, content=b"file").json()
    reader.post(f"/datasets/{dataset['id']}/inspection")
    reader.get("/made-up")
    metrics = reader.get(f"{ROOT}/metrics").text
    assert 'sctop_requests_total{method="POST",route="/datasets/{dataset_id}/inspection",status="202"} 1.0' in metrics
    assert 'sctop_jobs{lane="short",state="queued"} 1.0' in metrics
    assert "made-up" not in metrics


@pytest.mark.parametrize("settings", ["team"], indirect=True)
def test_a_database_outage_is_a_503_and_needs_no_restart(api, team):
    reader = api.client("reader")
    team.postgres.stop()
    try:
        statuses = [reader.get(path).status_code for path in ("/me", f"{ROOT}/readyz", f"{ROOT}/healthz")]
    finally:
        team.postgres.start()
    assert statuses == [503, 503, 200]
    assert reader.get("/me").status_code == reader.get(f"{ROOT}/readyz").status_code == 200
