from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from sctop_core.errors import ConflictError
from sctop_service.bases import aliases, release
from sctop_service.bases.schemas import AliasMove


def at_once(calls):
    """What each call returned, or the conflict that it raised."""
    start = Barrier(len(calls))

    def run(call):
        start.wait()
        try:
            return call()
        except ConflictError as error:
            return error

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def build_at_once(api, curator, seeds):
    jobs = [curator.request_build(recipe={"seed": seed}, publish=True) for seed in seeds]
    at_once([api.run_jobs] * len(jobs))
    api.run_jobs()
    return [api.finish(job) for job in jobs]


def test_twenty_concurrent_builds_get_twenty_gapless_numbers(api, curator):
    results = build_at_once(api, curator, range(20))
    assert sorted(result["version"]["number"] for result in results) == list(range(1, 21))
    assert [event["version"] for event in curator.history() if event["action"] == "build"] == list(range(1, 21))


def test_twenty_identical_requests_give_one_version(api, curator):
    results = build_at_once(api, curator, [0] * 20)
    assert {result["version"]["reference"] for result in results} == {"blood@1"}
    assert sum(result["created"] for result in results) == 1
    assert len({stored.key.split("/")[1] for stored in api.context.objects.list("bundles")}) == 1


def test_racing_alias_moves_leave_one_winner_and_a_full_history(api, curator):
    curator.build_many(6, publish=True)
    actor = api.actor("curator")

    def move(alias, number, expect):
        return lambda: aliases.move_alias(api.context, actor, "blood", alias, AliasMove(version=number, expect=expect))

    outcomes = at_once([move("prod", number, 0) for number in range(1, 7)])
    (winner,) = [outcome.version for outcome in outcomes if not isinstance(outcome, ConflictError)]
    assert [event["version"] for event in curator.history(alias="prod")] == [winner]

    at_once([move("staging", number, None) for number in range(1, 7)])
    history = curator.history(alias="staging")
    visited = [event["version"] for event in history]
    assert sorted(visited) == list(range(1, 7))
    assert [event["details"]["previous"] for event in history] == [None, *visited[:-1]]
    assert curator.get("/bases/blood")["aliases"] == {"prod": winner, "staging": visited[-1]}

    for number in set(range(1, 7)) - {winner, visited[-1]}:
        outcomes = at_once(
            [
                move(f"race{number}", number, 0),
                lambda n=number: release.withdraw(api.context, actor, f"blood@{n}", "old"),
            ]
        )
        assert sum(isinstance(outcome, ConflictError) for outcome in outcomes) == 1
