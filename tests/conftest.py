import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("SCTOP_")]:
    if not name.startswith(("SCTOP_TEST_", "SCTOP_PEER_")):
        del os.environ[name]  # a developer's own registry is never a test's
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def configured_path(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to {what}")
    return Path(os.environ[variable]).absolute()


@pytest.fixture(scope="session")
def shared_data():
    return configured_path("SCTOP_TEST_DATA", "the folder of real data")


@pytest.fixture(scope="session")
def peer_python():
    return configured_path("SCTOP_PEER_PYTHON", "the Python of an environment that has sctop 2.0.3")
