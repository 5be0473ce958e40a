"""A bundle is all that MLflow needs to serve it."""

import os
import shutil
from pathlib import Path

import httpx
import pandas as pd
import pytest

import sctop_core
from tests.service.harness import Program
from tests.service.harness.programs import PATH, answers, free_port
from tests.service.platform import atlas


def test_mlflow_builds_an_environment_from_the_bundle_and_serves_it_with_parameters(tmp_path):
    path = f"{PATH}{os.pathsep}{Path(__file__).parents[3] / '.venv-uv/bin'}"
    if not shutil.which("uv", path=path):
        pytest.skip("uv: run the tests with `make test`")
    basis = sctop_core.build(atlas.make_cells()[:, :150], label="cell_type")
    basis.save(tmp_path / "bundle")
    cells, url = atlas.make_cells(1, 8).to_df(), f"http://127.0.0.1:{(port := free_port())}"
    command = ["mlflow", "models", "serve", "-m", tmp_path / "bundle", "--port", str(port), "--env-manager", "uv"]
    env = {"PATH": path, "MLFLOW_ENV_ROOT": str(tmp_path / "environments"), "TMPDIR": str(tmp_path)}
    server = Program(command, tmp_path / "log", ready=lambda: answers(f"{url}/ping"), env=env, cwd=tmp_path)
    try:
        server.start()
        body = {"dataframe_split": cells.to_dict("split"), "params": {"tau": 5.0}}
        answer = httpx.post(f"{url}/invocations", json=body, timeout=180, trust_env=False)
    finally:
        server.kill()
    served, expected = pd.DataFrame(answer.json()["predictions"]), basis.score(cells).table()
    assert set(served["status"]) == {"unspecified"}
    assert served["score:beta"].tolist() == pytest.approx(expected["score:beta"].tolist(), abs=1e-5)
    assert list((tmp_path / "environments").rglob("sctop_core-*.dist-info"))
