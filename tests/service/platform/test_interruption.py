"""Ending a command ends its job, and takes no longer than that."""

import signal
import socket
import sys
from contextlib import ExitStack

import pytest
from sqlalchemy import select, update

from sctop_service.database import clock
from sctop_service.jobs.leases import reclaim_expired
from sctop_service.jobs.models import Job
from tests.service.harness import Program, Server, eventually
from tests.service.harness.programs import PATIENCE_SECONDS
from tests.service.harness.servers import environment
from tests.service.platform import atlas

pytestmark = pytest.mark.parametrize("settings", ["embedded"], indirect=True)

SCRIPT = (
    "import sys, sctop_client; sctop_client.Registry().build('atlas', sys.argv[1], label='cell_type', publish=True)"
)
PROGRAMS = {
    "command": ["sctop", "build", "atlas", "--label", "cell_type", "--publish"],
    "script": [sys.executable, "-c", SCRIPT],
}


def state_of(context, kind):
    with context.reading() as session:
        return session.scalar(select(Job.state).filter_by(kind=kind))


def start(program, folder, env):
    def default_signals():
        for number in (signal.SIGINT, signal.SIGHUP):  # a shell's background job, or nohup, would have them ignored
            signal.signal(number, signal.SIG_DFL)

    command = [*PROGRAMS[program], atlas.write_cells(folder)]
    return Program(command, folder / "log", env=env, preexec_fn=default_signals)


def assert_nothing_is_built_later(api):
    with api.context.transaction() as session:
        session.execute(update(Job).values(due_at=clock(-1)))
    reclaim_expired(api.context)
    api.run_jobs()
    assert api.client("admin").get("/bases").json()["items"] == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=lambda number: number.name)
def test_an_embedded_build_ends_with_its_command(api, context, settings, tmp_path, number):
    with start("command", tmp_path, environment(settings)) as command:
        eventually(lambda: state_of(context, "build") == "running")
        command.process.send_signal(number)
        command.process.wait(PATIENCE_SECONDS)
    assert number == signal.SIGKILL or state_of(context, "build") == "cancelled"
    assert_nothing_is_built_later(api)


@pytest.mark.parametrize("program", PROGRAMS)
def test_sigterm_cancels_a_servers_job(api, context, settings, tmp_path, program):
    with ExitStack() as stack:
        server = stack.enter_context(Server(settings, worker=False))
        env = {"SCTOP_URL": server.url, "SCTOP_TOKEN": server.token, "SCTOP_HOME": str(tmp_path / "client")}
        command = stack.enter_context(start(program, tmp_path, env))
        eventually(lambda: "/api/v1/jobs/" in server.log.read_text())
        assert command.stop() == 128 + signal.SIGTERM
    assert state_of(context, "build") == "cancelled"
    assert_nothing_is_built_later(api)


@pytest.mark.parametrize("program", PROGRAMS)
def test_ctrl_c_does_not_wait_for_an_mlflow_that_hangs(context, settings, tmp_path, program):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(PATIENCE_SECONDS)
        uri = f"postgresql+psycopg://mlflow@127.0.0.1:{silent.getsockname()[1]}/mlflow?connect_timeout=3600"
        with start(program, tmp_path, environment(settings) | {"SCTOP_MLFLOW_URI": uri}) as command, silent.accept()[0]:
            eventually(lambda: state_of(context, "mirror") == "running")
            command.process.send_signal(signal.SIGINT)
            command.process.wait(PATIENCE_SECONDS)
    assert (state_of(context, "build"), state_of(context, "mirror")) == ("succeeded", "queued")
