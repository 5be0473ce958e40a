"""What users stored with a release opens, whole, in this one. `freeze.py` made each archive with that release."""

import hashlib
import io
import json
import re
import secrets
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import psycopg
import pytest

import sctop_core
from sctop_client import Registry
from sctop_service.settings import Settings
from tests.service.harness import Program, live_server
from tests.service.harness.programs import PATIENCE_SECONDS
from tests.service.harness.servers import environment
from tests.service.harness.team import POSTGRESQL, find_program

RELEASES = ["0.1.0"]
# Confidences and percentiles magnify the rounding of the scores, which differs between processors.
TOLERANCE, WIDER_TOLERANCES = 1e-5, {"confidence": 1e-4, "percentile": 1e-2}
FOR_EVER = {"retention_days": 36500}  # or the stored job would expire as the fixture ages

LOAD_FROM_MLFLOW = """
import sys, anndata, mlflow
mlflow.set_tracking_uri(sys.argv[1])
mlflow.pyfunc.load_model("models:/islets@prod").predict(anndata.read_h5ad(sys.argv[2]).to_df()).to_csv(sys.stdout)
"""


class Release:
    """A fresh copy of what a release stored, and of what it answered."""

    def __init__(self, version, folder):
        with tarfile.open(Path(__file__).with_name(f"{version}.tar.xz")) as archive:
            archive.extractall(folder)
        self.folder, self.answers = folder, json.loads((folder / "answers.json").read_text())
        self.secrets = {token: f"sctop_{secrets.token_urlsafe(32)}" for token in self.answers["catalogue"]}

    def give_tokens_secrets(self, database):
        """The fixture has none. These are hashed as the release did it, so its tokens must go on working."""
        for token, secret in self.secrets.items():
            hashed = hashlib.sha256(secret.encode()).hexdigest()
            database.execute(f"UPDATE tokens SET secret_hash = '{hashed}' WHERE id = '{token}'")

    def sqlite_file(self, name):
        with closing(sqlite3.connect(self.folder / name, autocommit=True)) as database:
            self.give_tokens_secrets(database)
        return self.folder / name

    def leave_admin_token(self, home):
        """Or the first start would issue another."""
        (home / "token").write_text(next(iter(self.secrets.values())))

    def table(self, digest, name):
        return pd.read_csv(self.folder / "scores" / digest / f"{name}.csv", index_col=0)

    def question(self, name):
        question = self.answers["questions"][name]
        return question | {
            key: self.folder / "inputs" / question[key] for key in question.keys() & {"query", "controls"}
        }


@pytest.fixture(params=RELEASES)
def release(request, tmp_path):
    return Release(request.param, tmp_path / "release")


def assert_holds(found, recorded, place):
    """A later release may add fields, and nothing else."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        assert recorded.keys() <= found.keys(), place
        for key, value in recorded.items():
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(recorded, list) and isinstance(found, list):
        assert len(found) == len(recorded), place
        for position, value in enumerate(recorded):
            assert_holds(found[position], value, f"{place}[{position}]")
    else:
        assert found == recorded, place


def assert_same_table(found, recorded):
    found = pd.read_csv(io.StringIO(found.to_csv()), index_col=0)
    for name, column in recorded.items():
        tolerance = WIDER_TOLERANCES.get(name, TOLERANCE)
        pd.testing.assert_series_equal(found[name], column, check_exact=False, rtol=0, atol=tolerance)


def assert_same_calls(basis, release):
    for name in release.answers["questions"]:
        assert_same_table(basis.score(**release.question(name)).table(), release.table(basis.digest, name))
    explanation = basis.explain(release.question("most genes")["query"], cell="cell_5")
    assert_same_table(explanation.table, release.table(basis.digest, "explanation"))


def assert_same_api(server, release, part):
    for token, answers in release.answers[part].items():
        with server.client(release.secrets[token]) as client:
            for path, recorded in answers.items():
                response = client.get(path)
                assert_holds(response.json() if response.is_success else response.status_code, recorded, path)


def assert_whole(server, release, cache):
    """The catalogue and its history are as they were, and each version scores, verifies and can be derived from."""
    assert_same_api(server, release, "catalogue")
    query = release.question("few genes")["query"]
    with Registry(server.url, release.secrets[release.answers["curator"]], home=cache) as registry:
        for reference, digest in release.answers["versions"].items():
            gates = {gate["gate"]: gate["passed"] for gate in registry.gates(reference)}
            assert gates == release.answers["gates"][reference]
            basis = registry.pull(reference)
            assert basis.digest == digest
            assert_same_calls(basis, release)
            assert_same_table(registry.score(reference, query).table(), release.table(digest, "few genes"))
            assert registry.verify(reference, rebuild=True)["differences"]

        for reference in release.answers["versions"]:
            name = reference.partition("@")[0]
            last = registry.show(f"{name}@latest")["number"]
            derived = registry.derive(reference, rename={"beta": f"beta of {reference}"}, reason="A later release")
            assert (derived["parent"], derived["number"]) == (reference, last + 1)
            renamed = registry.pull(reference).xi.rename(columns={"beta": f"beta of {reference}"})
            pd.testing.assert_frame_equal(
                registry.pull(derived["reference"]).xi, renamed, atol=TOLERANCE, check_like=True
            )


def admin(settings, folder, *arguments):
    program = Program(["sctop", "admin", *arguments], folder / "admin.log", env=environment(settings))
    with program:
        assert program.process.wait(PATIENCE_SECONDS) == 0, program.log.read_text()


def test_saved_bundles_give_the_same_answers(release):
    for name, recorded in release.answers["bundles"].items():
        basis = sctop_core.load(release.folder / "bundles" / name, recorded["digest"])
        metrics = basis.metrics and {figure: getattr(basis.metrics, figure) for figure in recorded["metrics"]}
        found = {fact: getattr(basis, fact) for fact in recorded}
        assert_holds(found | {"recipe": basis.recipe.model_dump(mode="json"), "metrics": metrics}, recorded, name)
        assert_same_calls(basis, release)


def test_an_embedded_home_opens_whole(release, tmp_path):
    home = release.sqlite_file("home/registry.db").parent
    release.leave_admin_token(home)
    with live_server(home, **FOR_EVER) as server:
        assert_same_api(server, release, "not_in_backups")
        job = release.answers["scoring_job"]
        with server.client(release.secrets[job["token"]]) as client:
            stored = client.get(f"/scores/{job['id']}", params={"format": "csv"}).raise_for_status()
        recorded = release.table(release.answers["versions"][job["version"]], "cells").drop(columns="percentile")
        assert_same_table(pd.read_csv(io.StringIO(stored.text), index_col=0), recorded)
        assert_whole(server, release, tmp_path / "client")


def test_a_backup_restores_whole(release, settings, tmp_path):
    admin(settings, tmp_path, "restore", release.sqlite_file("backup/backup.db").parent)
    release.leave_admin_token(settings.home)
    with live_server(settings) as server:
        assert_whole(server, release, tmp_path / "client")


def test_a_postgresql_database_opens_whole(release, programs, tmp_path):
    url, psql = programs.new_database(), find_program("psql", POSTGRESQL)
    dump = release.folder / "postgresql.sql"
    subprocess.run([psql, "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={dump}", url], check=True)
    with psycopg.connect(url) as database:
        release.give_tokens_secrets(database)
    objects = shutil.move(release.folder / "backup/objects", tmp_path)
    with live_server(Settings(home=tmp_path / "home", database_url=url, storage_url=str(objects))) as server:
        assert_whole(server, release, tmp_path / "client")


def test_mlflow_keeps_its_runs_and_loads_the_models(release, tmp_path):
    from mlflow import MlflowClient

    def mirrored():
        client = MlflowClient(uri, uri)
        return {f"{model.name}@{model.version}": model.run_id for model in client.search_model_versions()}

    uri = f"sqlite:///{release.folder}/home/mlflow.db"
    runs = mirrored()
    assert runs.keys() == release.answers["versions"].keys()
    admin(Settings.embedded(release.folder / "home"), tmp_path, "mirror")  # as after any move of the folder
    assert mirrored() == runs
    command = [sys.executable, "-c", LOAD_FROM_MLFLOW, uri, release.question("few genes")["query"]]
    predicted = pd.read_csv(io.BytesIO(subprocess.check_output(command, cwd=tmp_path)), index_col="cell")
    assert_same_table(predicted, release.table(release.answers["versions"]["islets@1"], "few genes"))


def test_no_secret_is_in_a_fixture(release):
    secret = re.compile(rb"sctop_[\w-]{43}")
    assert secret.search(next(iter(release.secrets.values())).encode())
    assert [file for file in release.folder.rglob("*") if file.is_file() and secret.search(file.read_bytes())] == []


def test_a_registry_may_update_the_backup_that_it_made_before(release, tmp_path):
    admin(Settings.embedded(release.folder / "home"), tmp_path, "backup", release.folder / "backup")
