"""docker/compose.yaml: checked by Compose itself, and run with the same commands and settings outside containers."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from sctop_client import Registry
from tests.service.harness import Program, eventually
from tests.service.harness.compose import COMPOSE_FILE
from tests.service.harness.team import find_program
from tests.service.platform import atlas

LOAD_MODEL = """
import anndata, mlflow.pyfunc
model = mlflow.pyfunc.load_model("models:/atlas@prod")
model.predict(anndata.read_h5ad("cells-1.h5ad").to_df()).to_csv("predicted.csv")
"""


def read_config(tmp_path, **variables):
    program = find_program("docker-compose", "install it from conda-forge, on PATH")
    (tmp_path / "env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    command = [program, "--env-file", tmp_path / "env", "-f", COMPOSE_FILE, "--profile=dask", "config", "--format=json"]
    return subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True)


def test_compose_accepts_the_file_and_exposes_only_the_api(tmp_path):
    for only in ("POSTGRES_PASSWORD", "S3_SECRET_KEY"):
        assert "set it in docker/.env" in read_config(tmp_path, **{only: "given"}).stderr
    config = json.loads(read_config(tmp_path, POSTGRES_PASSWORD="one", S3_SECRET_KEY="two").stdout)
    services = config["services"]
    assert config["networks"]["inside"]["internal"]
    assert [name for name, each in services.items() if "ports" in each] == ["api"]
    use_the_bucket = {name for name, each in services.items() if "AWS_ENDPOINT_URL" in each.get("environment", {})}
    assert {name for name, each in services.items() if "outside" in each["networks"]} == use_the_bucket
    assert [name for name, each in services.items() if "build" in each] == ["setup"]
    for name, each in services.items():
        assert "start_interval" not in each.get("healthcheck", {})  # it needs Docker Engine 25
        if name != "setup" and each["image"] == services["setup"]["image"]:
            assert (each["pull_policy"], bool(each["depends_on"].keys() & {"setup", "dask"})) == ("never", True)
    assert all(any(map(str.isdigit, service["image"].partition(":")[2])) for service in services.values())
    assert {name for name, service in services.items() if "healthcheck" not in service} == {"setup", "dask-worker"}


def test_the_bucket_can_be_elsewhere(tmp_path):
    elsewhere = {"S3_STORAGE_URL": "s3://lab/registry", "S3_ENDPOINT_URL": "https://s3.example.org"}
    config = json.loads(read_config(tmp_path, POSTGRES_PASSWORD="one", S3_SECRET_KEY="two", **elsewhere).stdout)
    worker = config["services"]["worker"]["environment"]
    assert [worker["SCTOP_STORAGE_URL"], worker["AWS_ENDPOINT_URL"]] == [*elsewhere.values()]


def test_the_services_work_together_and_mlflow_loads_the_model(team, tmp_path):
    compose = team.compose
    for program in (team.s3, team.postgres):
        program.start()
    team.empty_mlflow()

    def service(name):
        return Program(compose.command(name), tmp_path / f"{name}.log", env=compose.environment(name), cwd=tmp_path)

    assert service("setup").start(wait=False).process.wait() == 0
    with ExitStack() as stack:
        running = {name: stack.enter_context(service(name)) for name in ("worker", "api")}
        for name in ("worker", "api", "mlflow"):
            eventually(lambda name=name: compose.is_healthy(name))
        assert httpx.get(compose.health_check("s3")[-1], trust_env=False).is_success
        assert httpx.get(f"{team.aws['AWS_ENDPOINT_URL']}/sctop/ready", trust_env=False).status_code == 403

        token = Path(compose.environment("api")["SCTOP_HOME"], "token").read_text()
        registry = stack.enter_context(Registry(f"http://127.0.0.1:{compose.ports[8000]}", token, home=tmp_path))
        registry.build("atlas", atlas.write_cells(tmp_path), label="cell_type", publish=True)
        registry.alias("atlas", "prod", 1)
        expected = registry.score("atlas@prod", atlas.write_cells(tmp_path, seed=1)).scores
        eventually(lambda: all(job["state"] == "succeeded" for job in registry.jobs(everyone=True)))
        assert [running[name].stop() for name in ("api", "worker")] == [0, 0]

    env = team.aws | {"MLFLOW_TRACKING_URI": team.mlflow_uri, "MLFLOW_DISABLE_TELEMETRY": "true"}
    subprocess.run([sys.executable, "-c", LOAD_MODEL], env=env, cwd=tmp_path, check=True)
    predicted = pd.read_csv(tmp_path / "predicted.csv").filter(like="score:")
    np.testing.assert_allclose(predicted, expected, atol=1e-5)
    logs = running["api"].log.read_text() + running["worker"].log.read_text()
    assert not any(secret in logs for secret in ["sign-in", token.strip(), *compose.passwords.values()])
