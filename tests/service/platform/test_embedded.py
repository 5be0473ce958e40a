"""The embedded registry, as commands, scripts and notebooks use it."""

import json
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil

from sctop_service.context import open_context
from sctop_service.embedded import EmbeddedTransport
from sctop_service.settings import Settings
from tests.service.harness import eventually
from tests.service.platform import atlas


def start_script(folder, code, *arguments):
    """A script with no `__main__` guard, that closes nothing."""
    script = folder / "script.py"
    if not script.exists():
        script.write_text(f"import sys\nfrom sctop_client import Registry\nregistry = Registry(home='home')\n{code}")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, script, *arguments], cwd=folder, text=True, **pipes)


def connect(home):
    return httpx.Client(transport=EmbeddedTransport(home), base_url="http://embedded/api/v1")


def test_scripts_that_start_at_once_share_a_new_home_and_find_their_versions_in_mlflow(tmp_path):
    path = atlas.write_cells(tmp_path)
    code = """
import sqlite3
number = registry.build("atlas", sys.argv[1], label="cell_type", seed=int(sys.argv[2]))["number"]
mlflow = sqlite3.connect("home/mlflow.db")
print(*mlflow.execute("SELECT version FROM model_versions WHERE version = ?", [number]).fetchone())
mlflow.close()
"""
    outputs = [script.communicate() for script in [start_script(tmp_path, code, path, str(seed)) for seed in range(3)]]
    assert sorted(outputs) == [("1\n", ""), ("2\n", ""), ("3\n", "")]
    assert list((tmp_path / "home/scratch").iterdir()) == []
    assert (tmp_path / "home").stat().st_mode & 0o077 == 0


def test_a_killed_command_takes_its_job_process_and_files_with_it(tmp_path):
    script = start_script(
        tmp_path, "registry.inspect(sys.argv[1]), print(flush=True), input()", atlas.write_cells(tmp_path)
    )
    script.stdout.readline()
    (child,) = psutil.Process(script.pid).children()
    script.kill()
    script.communicate()
    eventually(lambda: not any((tmp_path / "home/scratch").iterdir()))
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: child.status() == psutil.STATUS_ZOMBIE)


def test_listing_loads_no_heavy_library(tmp_path):
    open_context(Settings.embedded(tmp_path / "home")).close()
    code = "import json\nregistry.list(), registry.close()\nprint(json.dumps(list(sys.modules)))"
    modules = json.loads(start_script(tmp_path, code).communicate()[0])
    assert {"alembic", "anndata", "boto3", "mlflow", "numba", "pandas", "plotly", "uvicorn"} & set(modules) == set()


def test_closing_a_registry_cancels_its_jobs(tmp_path):
    def inspect(client, seed):
        dataset_id = atlas.upload(client, atlas.write_cells(tmp_path, seed))
        return client.post(f"/datasets/{dataset_id}/inspection").json()["id"]

    def wait(client, job_id):
        return eventually(lambda: client.get(f"/jobs/{job_id}", params={"wait": 5}).json()["result"])

    with connect(tmp_path / "home") as first:
        left = inspect(first, 1)
    with connect(tmp_path / "home") as second:
        wait(second, inspect(second, 2))
        assert [job["id"] for job in second.get("/jobs", params={"state": "cancelled"}).json()["items"]] == [left]


def test_another_home_never_uses_the_stores_of_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("SCTOP_HOME", str(tmp_path / "own"))
    monkeypatch.setenv("SCTOP_STORAGE_URL", str(tmp_path / "shared"))
    for home, store in (("own", "shared"), ("other", "other/objects")):
        with EmbeddedTransport(tmp_path / home) as transport:
            assert transport.context.objects.url("") == (tmp_path / store).as_uri()
