"""Real workers with real child processes."""

from pathlib import Path

import psutil
import pytest

from sctop_service.jobs import cancel_job, enqueue, get_job
from sctop_service.jobs.worker import Worker
from tests.service.harness import eventually


class Bench:
    def __init__(self, api):
        self.context, self.actor, self.workers = api.context, api.actor("reader"), []

    def start(self, **limits):
        self.context.settings = self.context.settings.model_validate(dict(self.context.settings) | limits)
        self.workers.append(Worker(self.context, task_modules=("tests.service.platform.handlers",)))
        self.workers[-1].start()
        return self.workers[-1]

    def add(self, kind, long=False, **payload):
        with self.context.transaction() as session:
            return enqueue(session, kind, payload, self.actor, long=long).id

    def look(self, job_id):
        return get_job(self.context, self.actor, job_id)

    def ended(self, job_id):
        eventually(lambda: self.look(job_id).finished_at)
        return self.look(job_id)

    def waiting(self, path, long=False):
        job_id = self.add("wait_for_file", long, path=str(path))
        eventually(lambda: self.look(job_id).stage == "waiting")
        return job_id


@pytest.fixture
def bench(api, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    bench = Bench(api)
    yield bench
    for worker in bench.workers:
        worker.stop()
    assert list(api.context.scratch_root.iterdir()) == []


def test_each_kind_of_failure_ends_that_job_alone_with_its_reason(bench):
    bench.start(job_memory_limit="300MiB", job_attempts=2)
    reasons = {
        "refuse": ("unreadable-data", "This file is truncated."),
        "miss_a_store": ("unavailable", "The store is down. It was tried 2 times."),
        "crash": ("job-failed", "crashed (Segmentation fault"),
        "hoard_memory": ("job-failed", "ran out of memory"),
        "leak": ("job-failed", "unexpected RuntimeError"),
    }
    for kind, (code, reason) in reasons.items():
        job = bench.ended(bench.add(kind))
        assert (job.state, job.error.code) == ("failed", code)
        assert reason in job.error.detail
        assert "hunter2" not in job.error.detail
    first, second = (bench.ended(bench.add("report_process")).result["pid"] for _ in range(2))
    assert first == second != psutil.Process().pid


def test_a_short_job_passes_a_long_one_and_cancelling_ends_the_process(bench, tmp_path):
    bench.start()
    child = bench.ended(bench.add("report_process", long=True)).result["pid"]
    long_job = bench.waiting(tmp_path / "never", long=True)
    assert bench.ended(bench.add("report_process")).state == "succeeded"
    assert (bench.look(long_job).state, bench.look(long_job).progress) == ("running", 0.5)
    assert cancel_job(bench.context, bench.actor, long_job).state == "cancelled"
    eventually(lambda: not psutil.pid_exists(child))
    assert bench.look(long_job).state == "cancelled"


def test_a_job_is_stopped_at_the_time_limit(bench, tmp_path):
    bench.start(job_time_limit_seconds=0.3)
    job = bench.ended(bench.add("wait_for_file", path=str(tmp_path / "never")))
    assert job.state == "failed"
    assert "time limit of 0.3 seconds" in job.error.detail


def test_a_stopping_worker_hands_back_its_job_or_finishes_it_in_the_grace_period(bench, tmp_path):
    first = bench.start()
    job_id = bench.waiting(tmp_path / "go")
    first.stop()
    assert bench.look(job_id).state == "queued"
    second = bench.start()
    eventually(lambda: bench.look(job_id).stage == "waiting")
    (tmp_path / "go").touch()
    second.stop(grace_seconds=120)
    assert bench.look(job_id).result["attempt"] == 2
