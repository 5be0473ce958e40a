"""A real Dask cluster of separate processes, started with the compose file's commands."""

import io
import os
import pickle
import random
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import sctop_core
from sctop_core.errors import ReadError
from sctop_core.model.projection import Projection
from sctop_service.bases.bundles import load_basis
from sctop_service.bases.references import resolve
from sctop_service.cluster import dask_executor
from sctop_service.datasets.files import dataset_path, store_dataset
from sctop_service.objects.bucket import BucketStore
from sctop_service.objects.ranged import BucketObject
from tests.service.harness import Program, eventually
from tests.service.harness.compose import NativeCompose
from tests.service.platform import atlas


class Cluster:
    def __init__(self, folder, stack, env):
        compose = NativeCompose(folder)
        self.address = compose.command("dask-worker")[2]
        # Without its nanny, a killed worker stays dead.
        commands = [compose.command("dask"), *[[*compose.command("dask-worker"), "--no-nanny", "--nthreads=1"]] * 2]
        programs = [Program(command, folder / "dask.log", env=env, cwd=folder) for command in commands]
        for program in programs:
            stack.callback(program.start().kill)
        self.workers = programs[1:]
        eventually(lambda: compose.is_healthy("dask"))

    def connect(self):
        client = Client(self.address, timeout=180, set_as_default=False)
        client.wait_for_workers(sum(worker.running for worker in self.workers))
        return client

    def tasks_run(self):
        with self.connect() as client:
            return sorted(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def kill_a_worker_with_results(self):
        """Dask may well give all of a short pass to one worker, and the other's death would then prove nothing."""
        with self.connect() as client:
            held, pid = max(client.run(lambda dask_worker: (len(dask_worker.data), os.getpid())).values())
        assert held
        next(worker for worker in self.workers if worker.process.pid == pid).kill()


@pytest.fixture
def cluster(settings, tmp_path, monkeypatch, request):
    monkeypatch.setattr("sctop_core.readers.matrices._CHUNK_ENTRIES", 250)  # so that a small file makes many tasks
    keys = request.getfixturevalue("team").compose.environment("dask-worker") if settings.storage_url else {}
    with ExitStack() as stack:
        cluster = Cluster(tmp_path, stack, keys)
        cluster.connect().close()
        yield cluster


def test_a_cluster_gives_what_threads_do_also_when_a_worker_is_killed(api, context, cluster, tmp_path):
    path = atlas.write_cells(tmp_path, n_cells=6000)
    threaded = sctop_core.build(path, label="cell_type")
    scores = threaded.score(path).scores

    def check(basis, result):
        np.testing.assert_allclose(basis.eta, threaded.eta, atol=1e-6)
        assert basis.metrics.confusion.equals(threaded.metrics.confusion)
        np.testing.assert_allclose(result.scores, scores, atol=1e-5)

    context.settings = context.settings.model_copy(update={"dask_address": cluster.address})
    curator = api.client("curator")
    dataset_id = atlas.upload(curator, path)
    api.finish(curator.post("/bases/atlas/versions", json=atlas.build_request(dataset_id)))
    after_build = cluster.tasks_run()
    scoring = curator.post("/bases/atlas/versions/1/score", json={"dataset": dataset_id})
    api.finish(scoring)
    assert 0 < sum(after_build) < sum(cluster.tasks_run())
    table = pd.read_csv(io.BytesIO(curator.get(f"/scores/{scoring.json()['id']}").content))
    np.testing.assert_allclose(table.filter(like="score:"), scores, atol=1e-5)
    built = load_basis(context, resolve(context, api.actor("curator"), "atlas@1"))
    check(built, built.score(path))

    def kill_a_worker(stage, fraction):
        if fraction > 0.05 and all(worker.running for worker in cluster.workers):
            cluster.kill_a_worker_with_results()

    with dask_executor(cluster.address) as executor:
        survived = sctop_core.build(path, label="cell_type", executor=executor, progress=kill_a_worker)
        check(survived, survived.score(path, executor=executor))
    assert len(cluster.tasks_run()) == 1


@pytest.mark.parametrize("settings", ["embedded"], indirect=True)
def test_the_basis_travels_once_and_cells_in_memory_only_with_their_own_task(cluster, monkeypatch):
    cells = atlas.make_cells(n_cells=6000)
    threaded, pickled = sctop_core.build(cells, label="cell_type"), []

    def counted(projection):
        pickled.append(projection)
        return vars(projection)

    with dask_executor(cluster.address) as executor:
        built = sctop_core.build(cells, label="cell_type", executor=executor)
        np.testing.assert_allclose(built.eta, threaded.eta, atol=1e-6)
        assert built.metrics.shallow_top1 == threaded.metrics.shallow_top1
        monkeypatch.setattr(Projection, "__getstate__", counted)
        np.testing.assert_allclose(
            built.score(cells, executor=executor).scores, threaded.score(cells).scores, atol=1e-5
        )
        batches = built.scorer.prepare(sctop_core.read(cells), False).cells.batches(16)
        assert 0 < len(pickled) < 4 < len(batches) / 4
        assert len(pickle.dumps(batches[3])) < len(pickle.dumps(cells.X)) / 10

        cells.X.data[-1] = -1
        with pytest.raises(ReadError, match="negative"):
            sctop_core.build(cells, label="cell_type", executor=executor)


@pytest.mark.parametrize("settings", ["team"], indirect=True)
def test_a_ranged_file_reads_like_a_local_one(api, context, settings):
    chance = random.Random(0)
    content = chance.randbytes(1_500_000)
    dataset = store_dataset(context, api.actor("reader"), "file", [content])
    with BucketObject(settings.storage_url, f"datasets/{dataset.sha256}")() as remote:
        for _ in range(50):
            start, length = chance.randrange(len(content) + 10), chance.choice([1, 5000, 300_000, 2_000_000])
            remote.seek(start)
            assert remote.read(length) == content[start : start + length]
        assert remote.seek(0, io.SEEK_END) == len(content)


@pytest.mark.parametrize("settings", ["team"], indirect=True)
def test_a_task_carries_no_rows_and_no_keys_and_fetches_only_its_own(api, context, team, tmp_path, monkeypatch):
    path = atlas.write_cells(tmp_path, n_cells=40_000)
    dataset = store_dataset(context, api.actor("reader"), path.name, [path.read_bytes()])
    context.settings = context.settings.model_copy(update={"dask_address": "never connected to"})
    with dataset_path(context, dataset.sha256) as fetched:
        task = pickle.dumps(sctop_core.read(fetched))
    assert len(task) < 2000
    assert team.aws["AWS_SECRET_ACCESS_KEY"].encode() not in task

    lengths, read_range = [], BucketStore.read_range

    def measured(store, key, start, stop):
        lengths.append(stop - start)
        return read_range(store, key, start, stop)

    monkeypatch.setattr(BucketStore, "read_range", measured)
    remote = pickle.loads(task)
    remote.rows(0, 1)
    assert sum(lengths) < dataset.size / 1.5  # opening samples the values
    lengths.clear()
    rows = remote.rows(23_000, 26_000)
    np.testing.assert_array_equal(rows.values, sctop_core.read(path).rows(23_000, 26_000).values)
    assert 0 < sum(lengths) < dataset.size / 4
