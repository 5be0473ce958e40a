"""PostgreSQL, SeaweedFS and `mlflow server` on loopback. Each starts when it is first needed."""

import os
import shutil
import signal
import sqlite3
import subprocess
import uuid
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

import psycopg
import pytest

from sctop_service.settings import Settings
from tests.service.harness.compose import NativeCompose
from tests.service.harness.programs import PATH, Program, answers, eventually

# Debian keeps PostgreSQL's server programs and PgBouncer off the PATH.
_SEARCH_PATH = os.pathsep.join(
    [PATH, "/usr/sbin", *sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)]
)
POSTGRESQL = "install `postgresql` from Debian or conda-forge"


def find_program(name: str, remedy: str) -> str:
    return shutil.which(name, path=_SEARCH_PATH) or pytest.skip(f"{name}: {remedy}")


class Team:
    def __init__(self, folder: Path) -> None:
        self._folder, self._started = folder, []
        self.compose = NativeCompose(folder)
        self._variables = self.compose.environment("api")
        self.database_url = self._variables["SCTOP_DATABASE_URL"]
        self.mlflow_uri = self._variables["SCTOP_MLFLOW_URI"]
        self.aws = {name: value for name, value in self._variables.items() if name.startswith("AWS_")}

    def new_registry(self, home: Path, **overrides) -> Settings:
        """An empty database and prefix. MLflow is left embedded unless `mlflow_uri` is given."""
        self.s3.start(wait=False)
        self.postgres.start()
        self.s3.start()
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")  # far quicker to make and remove than a database
        url = f"{self.database_url}?options=-csearch_path%3D{name}"
        return Settings(home=home, database_url=url, storage_url=f"s3://sctop/{name}", **overrides)

    def new_database(self) -> str:
        """The address of an empty one."""
        self.postgres.start()
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.database_url.rpartition('/')[0]}/{name}"

    def add_s3_user(self, name: str, actions: str) -> dict[str, str]:
        """The variables with their keys."""
        import boto3
        from botocore.exceptions import ClientError

        def is_known() -> bool:
            with suppress(ClientError):
                return bool(client.list_objects_v2(Bucket="sctop", MaxKeys=1))
            return False

        ports, secret = self.compose.ports, uuid.uuid4().hex
        line = f"s3.configure -user={name} -access_key={name} -secret_key={secret} -actions={actions} -apply\n"
        shell = [find_program("weed", ""), "shell", f"-master=127.0.0.1:{ports[9333]}.{ports[19333]}"]
        subprocess.run(shell, input=line.encode(), check=True, capture_output=True, timeout=60, cwd=self._folder)
        client = boto3.Session(name, secret).client("s3", endpoint_url=self.aws["AWS_ENDPOINT_URL"])
        eventually(is_known)
        return {"AWS_ACCESS_KEY_ID": name, "AWS_SECRET_ACCESS_KEY": secret}

    def empty_mlflow(self) -> str:
        """Its address. Registries number their versions from 1, so each needs it to themselves."""
        self.mlflow.start()
        with (
            closing(sqlite3.connect(self.compose.folder("mlflow") / "mlflow.db", timeout=60)) as connection,
            connection,
        ):
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            for table in tables - {"alembic_version", "workspaces", "experiments"}:
                connection.execute(f"DELETE FROM {table}")
            connection.execute("DELETE FROM experiments WHERE experiment_id != 0")
        return self.mlflow_uri

    @cached_property
    def postgres(self) -> Program:
        programs = Path(find_program("initdb", POSTGRESQL)).resolve().parent
        given, folder = self.compose.environment("postgres"), self.compose.folder("postgres")
        (folder / "password").write_text(given["POSTGRES_PASSWORD"])
        options = {"cwd": folder}
        if os.geteuid() == 0:  # it refuses to run as root
            options["user"] = "postgres"
            shutil.chown(folder, "postgres")
        initdb = [programs / "initdb", "-D", "data", "-U", given["POSTGRES_USER"], "--pwfile=password", "--no-sync"]
        initdb += ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8"]
        subprocess.run(initdb, check=True, capture_output=True, **options)
        create = f"CREATE DATABASE {given['POSTGRES_USER']}".encode()
        single = [programs / "postgres", "--single", "-F", "-D", "data", "postgres"]
        subprocess.run(single, input=create, check=True, capture_output=True, **options)
        command = [programs / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-k", ""]
        command += ["-p", str(self.compose.ports[5432])]
        return self._program("postgres", command, self._postgres_answers, stop_signal=signal.SIGINT, **options)

    @cached_property
    def s3(self) -> Program:
        find_program("weed", "install the S3 server `seaweedfs` from conda-forge, on PATH")
        return self._program("s3", self.compose.command("s3"), self._s3_stores, env=self.compose.environment("s3"))

    @cached_property
    def mlflow(self) -> Program:
        command, env = self.compose.command("mlflow"), self.compose.environment("mlflow")
        return self._program("mlflow", command, lambda: answers(f"{self.mlflow_uri}/health"), env=env)

    @cached_property
    def s3_client(self):
        import boto3
        from botocore.config import Config

        keys = self.aws["AWS_ACCESS_KEY_ID"], self.aws["AWS_SECRET_ACCESS_KEY"]
        config = Config(retries={"total_max_attempts": 1})
        session = boto3.Session(*keys, region_name=self.aws["AWS_REGION"])
        return session.client("s3", endpoint_url=self.aws["AWS_ENDPOINT_URL"], config=config)

    def close(self) -> None:
        for program in self._started:
            # PostgreSQL must give back its shared memory. The others need no clean stop.
            program.stop() if program is self.__dict__.get("postgres") else program.kill()
        for port in self.compose.ports.values():
            for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                socket.unlink()

    def _program(self, name: str, command: list, ready, **options) -> Program:
        options.setdefault("cwd", self._folder)
        self._started.append(Program(command, self._folder / f"{name}.log", ready=ready, **options))
        return self._started[-1]

    def _postgres_answers(self) -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(self.database_url):
            return True
        return False

    def _s3_stores(self) -> bool:
        from botocore.exceptions import BotoCoreError, ClientError

        with suppress(BotoCoreError, ClientError):
            if not self.s3_client.list_buckets()["Buckets"]:
                self.s3_client.create_bucket(Bucket="sctop")
            # Once it has a volume, SeaweedFS holds writes until it has been up for 15 s. The second waits that out.
            return all(self.s3_client.put_object(Bucket="sctop", Key="ready", Body=b"ready") for _ in range(2))
        return False
