"""Prometheus metrics: this process's requests, and the queue that all processes share."""

from collections.abc import Iterator
from contextlib import suppress
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from starlette.types import Scope

from sctop_core.errors import UnavailableError
from sctop_service.context import Context
from sctop_service.database import clock
from sctop_service.jobs.models import Job


class Metrics:
    def __init__(self, context: Context) -> None:
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "sctop_requests", "Requests answered", ["method", "route", "status"], registry=registry
        )
        self._seconds = Histogram("sctop_request_seconds", "Time to answer", ["method", "route"], registry=registry)
        ProcessCollector(registry=registry)
        registry.register(_QueueCollector(context))

    def record(self, scope: Scope, status: int, seconds: float) -> None:
        # Only known methods and route templates are labels: a client's own text would add series without end.
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        route = getattr(scope.get("route"), "path", "other")
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)

    def render(self) -> bytes:
        return generate_latest(self._registry)


class _QueueCollector(Collector):
    def __init__(self, context: Context) -> None:
        self._context = context

    def collect(self) -> Iterator[GaugeMetricFamily]:
        jobs = GaugeMetricFamily("sctop_jobs", "Jobs that have not yet expired", labels=["lane", "state"])
        waits = GaugeMetricFamily("sctop_job_wait_seconds", "Age of the oldest queued job", labels=["lane"])
        groups = select(Job.lane, Job.state, func.count(), func.min(Job.created_at), clock())
        with suppress(UnavailableError), self._context.reading() as session:
            for lane, state, count, oldest, now in session.execute(groups.group_by(Job.lane, Job.state)):
                jobs.add_metric([lane, state], count)
                if state == "queued":
                    waits.add_metric([lane], (now - oldest).total_seconds())
        yield from (jobs, waits)
