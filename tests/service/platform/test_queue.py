"""The queue's rules, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from sqlalchemy import select, update

from sctop_core.errors import BusyError, ConflictError, JobError
from sctop_service.accounts import SYSTEM
from sctop_service.accounts.models import User
from sctop_service.database import clock
from sctop_service.jobs import Run, cancel_job, enqueue, get_job
from sctop_service.jobs.leases import Failure, claim, give_up, reclaim_expired, renew
from sctop_service.jobs.models import Job


def add(context, owner, **options):
    with context.transaction() as session:
        return enqueue(session, "test", {}, owner, **options).id


def pass_time(context):
    with context.transaction() as session:
        session.execute(update(Job).values(due_at=clock(-1)))
    reclaim_expired(context)


def claim_all(context, threads=6):
    with ThreadPoolExecutor(threads) as pool:
        batches = pool.map(lambda _: list(iter(partial(claim, context, "short"), None)), range(threads))
        return [lease for batch in batches for lease in batch]


def test_racing_workers_take_each_job_once(api, context):
    added = [add(context, api.actor("reader")) for _ in range(40)]
    assert sorted(lease.job_id for lease in claim_all(context)) == sorted(added)


def test_jobs_with_one_key_run_one_at_a_time(api, context):
    for _ in range(5):
        add(context, api.actor("reader"), key="same")
    for _ in range(5):
        (lease,) = claim_all(context)
        give_up(context, lease, Failure("no"))
    assert claim_all(context) == []


@pytest.mark.parametrize("cause", ["cancelled", "taken over"])
def test_a_stale_attempt_can_write_nothing(api, context, cause):
    owner = api.actor("reader")
    job_id = add(context, owner)
    stale = claim(context, "short")
    if cause == "cancelled":
        cancel_job(context, owner, job_id)
    else:
        pass_time(context)
        assert claim(context, "short").attempt == 2

    def write(session):
        session.add(User(name="ghost", role="reader"))
        return {}

    with pytest.raises(JobError):
        Run(context, stale, {}, owner, print).commit(write)
    assert not renew(context, stale, "late", 0.5)
    give_up(context, stale, Failure("late"))
    assert get_job(context, owner, job_id).state == {"cancelled": "cancelled", "taken over": "running"}[cause]
    with context.reading() as session:
        assert session.scalar(select(User).filter_by(name="ghost")) is None


def test_retries_are_bounded_for_users_and_endless_for_mirroring(api, context):
    users, systems = add(context, api.actor("reader")), add(context, SYSTEM)
    for _ in range(context.settings.job_attempts + 2):
        claim(context, "short"), claim(context, "system")
        pass_time(context)
        pass_time(context)
    assert get_job(context, SYSTEM, systems).state == "queued"
    failed = get_job(context, SYSTEM, users)
    assert (failed.state, failed.attempt) == ("failed", context.settings.job_attempts)
    with pytest.raises(ConflictError, match="already failed"):
        cancel_job(context, SYSTEM, users)


def test_one_users_full_queue_stops_no_one_else(api, context):
    context.settings = context.settings.model_copy(update={"max_queued_jobs": 2})
    add(context, api.actor("reader")), add(context, api.actor("reader"))
    with pytest.raises(BusyError):
        add(context, api.actor("reader"))
    add(context, api.actor("curator")), add(context, SYSTEM)
    reader = api.client("reader")
    dataset = reader.post("/datasets", params={"name": "cells"}, content=b"x").json()
    refused = reader.post(f"/datasets/{dataset['id']}/inspection")
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")


def test_jobs_are_private_and_come_in_pages(api, context):
    added = [add(context, api.actor("reader")) for _ in range(3)]
    first = api.client("reader").get("/jobs", params={"limit": 2}).json()
    last = api.client("reader").get("/jobs", params={"limit": 2, "offset": first["next_offset"]}).json()
    assert {job["id"] for job in first["items"] + last["items"]} == set(added)
    assert (last["total"], last["next_offset"]) == (3, None)

    other = api.client("curator")
    assert other.get("/jobs").json()["items"] == []
    assert other.get("/jobs", params={"everyone": True}).status_code == 403
    assert other.get(f"/jobs/{added[0]}").status_code == other.post(f"/jobs/{added[0]}/cancel").status_code == 404
    assert api.client("admin").get(f"/jobs/{added[0]}", params={"wait": 0.1}).json()["owner"] == "reader"


def test_users_take_turns(api, context):
    busy, other = api.actor("reader"), api.actor("curator")
    added = [add(context, owner) for owner in (busy, busy, busy, other)]
    assert [claim(context, "short").job_id for _ in range(2)][1] == added[3]


def test_a_mirror_job_that_always_crashes_is_given_up(context):
    job_id = add(context, SYSTEM)
    for _ in range(context.settings.job_attempts):
        give_up(context, claim(context, "system"), Failure("a fault", crashed=True))
        pass_time(context)
    assert get_job(context, SYSTEM, job_id).state == "failed"
