"""What users import: every name is there, an editor can read it, and a slip of the keyboard is named."""

import inspect
import subprocess
import sys

import pytest

import sctop_client
import sctop_core
from sctop_client import Registry, answers
from sctop_core import errors
from sctop_service.accounts import schemas as accounts
from sctop_service.bases import schemas as bases
from sctop_service.datasets import schemas as datasets
from sctop_service.jobs import schemas as jobs
from sctop_service.scoring import schemas as scoring
from tests.core.naive import generated


def public_functions():
    public = [getattr(package, name) for package in (sctop_core, sctop_client) for name in package.__all__]
    members = [
        member
        for kind in filter(inspect.isclass, public)
        for name, member in inspect.getmembers(kind)
        if name == "__init__" or not name.startswith("_")
    ]
    return [function for function in public + members if inspect.isfunction(function)]


def test_every_public_call_spells_out_its_options():
    """This also evaluates the annotations, which fails on a name that only the type checker imports."""
    functions = public_functions()
    assert {Registry.build, sctop_core.build, sctop_core.Basis.score} <= set(functions)
    for function in functions:
        kinds = {parameter.kind for parameter in inspect.signature(function).parameters.values()}
        assert inspect.Parameter.VAR_KEYWORD not in kinds, function


def test_every_error_is_exported():
    raised = {name for name, kind in inspect.getmembers(errors, inspect.isclass) if issubclass(kind, errors.SctopError)}
    assert "BundleError" in raised
    assert raised <= set(sctop_core.__all__)


@pytest.mark.parametrize("build", [sctop_core.build, Registry.build])
def test_every_setting_of_a_recipe_is_an_option(build):
    assert set(bases.Recipe.model_fields) <= set(inspect.signature(build).parameters)


def test_the_clients_types_have_the_fields_that_the_server_sends():
    models = {
        name: model for module in (accounts, bases, datasets, jobs, scoring) for name, model in vars(module).items()
    }
    shapes = {
        name: shape for name, shape in vars(answers).items() if getattr(shape, "__module__", "") == answers.__name__
    }
    assert shapes.keys() - models.keys() == {"Built", "Exported", "Fetched"}  # the client puts these together
    for name in shapes.keys() & models.keys():
        assert shapes[name].__required_keys__ == set(models[name].model_fields), name


def test_a_misspelt_option_is_our_error_and_names_the_right_one(tmp_path):
    cells = generated()
    basis, registry = sctop_core.build(cells, "cell_type"), Registry(home=tmp_path)
    slips = {
        "group_by": lambda: sctop_core.build(cells, "cell_type", groupby="donor"),
        "layer": lambda: sctop_core.read(cells, layers="X"),
        "orthologs": lambda: basis.score(cells, ortholog=True),
        "versus": lambda: basis.score(cells).explain(0, verses="type01"),
        "min_cells": lambda: registry.build("blood", cells, label="cell_type", min_cell=3),
        "retry_seconds": lambda: Registry(retry_second=1),
    }
    for meant, slip in slips.items():
        with pytest.raises(sctop_core.OptionError, match=f"Did you mean '{meant}'"):
            slip()


def test_results_need_no_heavy_library():
    program = "import sys, sctop_core as s; s.Result, s.Explanation, s.read; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "pandas" in loaded
    assert not {"numba", "scipy", "h5py", "anndata", "pydantic", "plotly"} & set(loaded)
