"""Kills and outages while curators upload, build and publish. SCTOP_TEST_LONG=1 makes it 100 kills, from 4."""

import random
import resource
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count

import psutil
import pytest

from sctop_client import Registry
from sctop_core.errors import JobError, UnavailableError
from sctop_service.mirror.connection import open_mlflow
from tests.service.harness import Server, eventually
from tests.service.harness.programs import LONG
from tests.service.harness.servers import worker_program
from tests.service.platform import atlas

KILLS = 100 if LONG else 4
NAMES = ["first", "second"]
PHASES = ["uploading", "building", "publishing"]


class Curators:
    """Work without pause, and remember what the registry has acknowledged."""

    def __init__(self, server, token, folder):
        self._server, self._token, self._folder = server, token, folder
        self._seeds, self.stopping = count(), threading.Event()
        self.entered = {phase: threading.Event() for phase in PHASES}
        self.built, self.published, self.refusals = {}, set(), Counter()

    def work(self, name):
        with Registry(self._server.url, self._token, home=self._folder, retry_seconds=1) as registry:
            while not self.stopping.is_set():
                path = atlas.write_cells(self._folder, next(self._seeds), n_cells=600)
                self._insist(self._release, registry, name, path)
                path.unlink()

    def _release(self, registry, name, path):
        self.entered["uploading"].set()
        registry.upload(path)
        self.entered["building"].set()
        version = registry.build(name, path, label="cell_type")
        pinned = version["reference"], version["digest"]
        assert self.built.setdefault(path.name, pinned) == pinned
        self.entered["publishing"].set()
        registry.publish(version["reference"])
        self.published.add(version["reference"])

    def _insist(self, step, *arguments):
        deadline = time.monotonic() + 600
        while True:
            try:
                return step(*arguments)
            except (UnavailableError, JobError) as error:
                self.refusals[type(error).__name__] += 1
                if time.monotonic() > deadline or "unexpected" in str(error):
                    raise
                time.sleep(0.2)

    def wait_for(self, phase):
        self.entered[phase].clear()
        assert self.entered[phase].wait(300), f"no curator got as far as {phase}"


def family(program):
    process = psutil.Process(program.process.pid)
    return [process, *process.children()]


def kill(program, whole_machine):
    doomed = family(program)[1:] if whole_machine else []
    program.kill()
    for child in doomed:
        with suppress(psutil.NoSuchProcess):
            child.kill()


def fill_storage(programs, server, token):
    """The kernel refuses these programs any further byte on disk, as it does when the disk is full."""
    processes = [process for program in programs for process in family(program)]

    def limit_files(size):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit_files(0)
    try:
        with server.client(token) as client:
            assert client.post("/datasets", params={"name": "file"}, content=bytes(100_000)).status_code == 503
        time.sleep(1)
    finally:
        limit_files(resource.RLIM_INFINITY)


def interrupt_the_team(team, curators, server, token):
    curators.wait_for("building")
    team.postgres.stop()
    time.sleep(1)
    team.postgres.start()

    curators.wait_for("uploading")
    fill_storage([team.s3], server, token)
    team.s3.kill()
    team.s3.start()

    team.mlflow.kill()
    curators.wait_for("publishing")
    with Registry(server.url, token) as registry:
        assert len(registry.score(min(eventually(curators.published.copy)), atlas.make_cells()).calls) == 90
    team.mlflow.start()


def check_everything(registry, context, curators):
    eventually(lambda: all(job["finished_at"] for job in registry.jobs(everyone=True)))
    versions = [version for name in NAMES for version in registry.versions(name)]
    assert sorted((version["reference"], version["digest"]) for version in versions) == sorted(curators.built.values())
    assert {version["reference"] for version in versions if version["state"] == "published"} == curators.published
    for version in versions:
        assert registry.pull(version["reference"]).digest == version["digest"]
    with open_mlflow(context) as mlflow:
        for name in NAMES:
            ours = {version["number"]: version["digest"] for version in versions if version["name"] == name}
            theirs = mlflow.search_model_versions(f"name = '{name}'")
            assert sorted(ours) == list(range(1, len(ours) + 1))
            assert {int(model.version): model.source.rpartition("/")[2] for model in theirs} == ours
            assert all("published" in model.tags.values() for model in theirs)


@pytest.mark.usefixtures("with_mlflow")
def test_no_acknowledged_version_is_lost_or_doubled(api, context, settings, tmp_path, request):
    settings = settings.model_copy(update={"job_lease_seconds": 2, "upload_part_size": 200_000, "shutdown_seconds": 1})
    token, chance = api.token("admin"), random.Random(0)
    with ExitStack() as stack:
        worker = stack.enter_context(worker_program(settings, tmp_path / "worker.log"))
        server = stack.enter_context(Server(settings, worker=False))
        curators = Curators(server, token, tmp_path)
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(curators.stopping.set)
        working = [pool.submit(curators.work, name) for name in NAMES]

        for number in range(KILLS):
            curators.wait_for(chance.choice(PHASES))
            time.sleep(chance.uniform(0, 0.3) ** 2)
            victim = [server, worker][number % 2]
            kill(victim, whole_machine=chance.random() < 0.5)
            victim.start()
        curators.wait_for("publishing")
        fill_storage([server, worker], server, token)
        if settings.database_url:
            team = request.getfixturevalue("team")
            for program in (team.postgres, team.s3, team.mlflow):
                stack.callback(program.start)
            interrupt_the_team(team, curators, server, token)

        curators.stopping.set()
        for future in working:
            future.result()
        check_everything(stack.enter_context(Registry(server.url, token, home=tmp_path)), context, curators)
    print(f"{KILLS} kills, {len(curators.built)} versions, refusals {dict(curators.refusals)}")
    password = settings.database_url and request.getfixturevalue("team").compose.passwords["POSTGRES_PASSWORD"]
    logs = server.log.read_text() + worker.log.read_text()
    assert not any(secret in logs for secret in filter(None, [token, password]))
