"""Every way to install names the same Python, and the lower bounds are the releases that the tests run on."""

import os
import re
import shutil
import subprocess
import tomllib
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PYTHON = (ROOT / ".python-version").read_text().strip()


@pytest.mark.parametrize("folder", [".", "clients/python"])
def test_a_distribution_requires_the_python_that_is_tested(folder):
    assert tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]["requires-python"] == f">={PYTHON}"


def test_the_lower_bounds_are_what_is_tested():
    pins = dict(re.findall(r"^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    for need in (Requirement(line) for line in requires("sctop-registry") if not re.search("extra == .dev", line)):
        [lowest] = (bound.version for bound in need.specifier if bound.operator == ">=")
        assert f"{lowest}.0".split(".")[:2] == pins[need.name].split(".")[:2], need


def test_the_image_has_that_python():
    assert re.findall(r"^FROM python:([\d.]+)", (ROOT / "docker/Dockerfile").read_text(), re.MULTILINE) == [PYTHON]


def test_a_missing_python_gets_one_line_with_the_remedy(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".python-version").write_text("3.99\n")
    env = {"PATH": f"{os.environ['PATH']}{os.pathsep}{ROOT / '.venv-uv/bin'}", "UV_OFFLINE": "1"}
    if not shutil.which("uv", path=env["PATH"]):
        pytest.skip("uv: run the tests with `make test`")
    run = subprocess.run(["make", "demo"], cwd=tmp_path, env=env, capture_output=True, text=True)
    message, from_make = (run.stdout + run.stderr).splitlines()
    assert re.match(r"Python 3\.99 was not found.*Install it", message)
    assert "Error 1" in from_make
