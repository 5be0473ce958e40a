import os
from collections import Counter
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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share costly fixtures go to one worker: those of a file, and all that need the team's servers."""
    for item in items:
        on_team = "programs" in item.fixturenames or "team" in item.name.partition("[")[2]
        item.add_marker(pytest.mark.xdist_group("team" if on_team else item.path.stem))


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    """One line for each thing that is missing, where pytest would give one for each test."""
    skipped = terminalreporter.stats.get("skipped", [])
    if reasons := Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped):
        terminalreporter.section("skipped, and how to run them")
        for reason, count in reasons.most_common():
            terminalreporter.line(f"{count:>4} for lack of {reason}")


def configured_path(variable, missing):
    """`missing` says what the path leads to, and how to get it."""
    if not os.environ.get(variable):
        pytest.skip(missing)
    return Path(os.environ[variable]).absolute()


@pytest.fixture(scope="session")
def shared_data():
    return configured_path("SCTOP_TEST_DATA", "the public files in docs/development.md: set SCTOP_TEST_DATA to them")


@pytest.fixture(scope="session")
def peer_python():
    return configured_path("SCTOP_PEER_PYTHON", "the sctop package to compare with: run `make peers`")
