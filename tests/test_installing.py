"""Every way to install names the same Python, and the lower bounds are the releases that the tests run on."""

import inspect
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import sctop_client
import sctop_core

ROOT = Path(__file__).parents[1]
PYTHON = (ROOT / ".python-version").read_text().strip()


@pytest.mark.parametrize("folder", [".", "clients/python"])
def test_a_distribution_requires_what_is_tested(folder):
    project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
    assert project["requires-python"] == f">={PYTHON}"
    pins = dict(re.findall(r"^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    extras = [need for extra, needs in project["optional-dependencies"].items() if extra != "dev" for need in needs]
    for need in map(Requirement, project["dependencies"] + extras):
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


@pytest.mark.parametrize("package", [sctop_core, sctop_client])
def test_editors_can_read_the_public_signatures(package):
    """Python evaluates annotations when they are asked for, and fails on a name that only the type checker imports."""
    public = [getattr(package, name) for name in package.__all__]
    members = [member for kind in filter(inspect.isclass, public) for member in vars(kind).values()]
    assert [inspect.signature(function) for function in filter(inspect.isfunction, public + members)]
