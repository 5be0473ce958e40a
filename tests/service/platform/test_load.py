"""64 clients score while versions are built: for a minute with SCTOP_TEST_LONG=1, and otherwise for a few seconds."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from sctop_client import Registry
from tests.service.harness import live_server
from tests.service.harness.programs import LONG
from tests.service.platform import atlas

CLIENTS, SECONDS = 64, 60 if LONG else 3


def keep_scoring(client, body, expected, deadline):
    statuses = Counter()
    while not statuses or time.monotonic() < deadline:
        answer = client.post("/bases/atlas/versions/1/score", json=body)
        statuses[answer.status_code] += 1
        if answer.status_code == 429:
            time.sleep(int(answer.headers["Retry-After"]))
        elif answer.is_success:
            np.testing.assert_allclose(answer.json()["scores"], expected, atol=1e-5)
    return statuses


def keep_building(registry, path, deadline):
    built = 0
    while not built or time.monotonic() < deadline:
        built = registry.build("busy", path, label="cell_type", seed=built)["number"]
    return built


def test_scores_stay_right_under_load(api, settings, tmp_path):
    atlas.build(api, tmp_path)
    large = atlas.write_cells(tmp_path, seed=1, n_cells=20_000)
    queries = [atlas.make_cells(seed, n_cells=1 + seed % 8) for seed in range(CLIENTS)]
    token = api.token("curator")
    with (
        live_server(settings) as server,
        Registry(server.url, token, home=tmp_path) as registry,
        server.client(token) as client,
        ThreadPoolExecutor(CLIENTS + 1) as pool,
    ):
        basis = registry.pull("atlas@1")
        work = [(atlas.scoring_body(query), basis.score(query).scores.to_numpy()) for query in queries]
        started = time.monotonic()
        builds = pool.submit(keep_building, registry, large, started + SECONDS)
        clients = [pool.submit(keep_scoring, client, *each, started + SECONDS) for each in work]
        time.sleep(max(SECONDS / 4, 2))
        early = psutil.Process(server.process.pid).memory_info().rss
        statuses = sum((future.result() for future in clients), Counter())
        late = psutil.Process(server.process.pid).memory_info().rss
        print(f"{dict(statuses)} during {builds.result()} builds; memory {early >> 20} MiB, then {late >> 20} MiB")
    assert statuses[200]
    assert set(statuses) <= {200, 429}
