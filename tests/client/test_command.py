"""The `sctop` command against a real server."""

import json
import re
import shlex
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import anndata
import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from sctop_client import derive_command
from sctop_client.cli import main


@pytest.fixture
def sctop(server, atlas, query, tmp_path, monkeypatch):
    """Runs a command line in an empty folder. Returns its outcome, or with --json what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCTOP_URL", server.url)
    monkeypatch.setenv("SCTOP_TOKEN", server.token)
    (tmp_path / "atlas.h5ad").write_bytes(atlas.read_bytes())
    (tmp_path / "query.h5ad").write_bytes(query.read_bytes())

    def run(line, exits=0):
        outcome = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert outcome.exit_code == exits, outcome.output
        return json.loads(outcome.stdout) if "--json" in line else outcome

    return run


def imported_by(*arguments):
    script = "import sys; from sctop_client.cli import main; main(standalone_mode=False); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    return set(printed.stdout.splitlines()[-1].split())


def test_help_imports_no_heavy_library():
    assert not imported_by("--help") & {"numpy", "httpx", "pydantic", "rich", "sqlalchemy"}


def test_a_cached_digest_scores_without_http_or_the_service(sctop):
    digest = sctop("pull pancreas@1 --json")["digest"]
    imported = imported_by("score", f"pancreas@sha256:{digest}", "query.h5ad", "-o", "out.csv")
    assert not imported & {"httpx", "sctop_service", "anndata", "scipy.stats", "plotly"}


def test_every_command_takes_json():
    context = click.Context(main)
    commands = [main.get_command(context, name) for name in main.list_commands(context)]
    leaves = [leaf for command in commands for leaf in getattr(command, "commands", {"": command}).values()]
    lacking = [leaf.name for leaf in leaves if not any("--json" in option.opts for option in leaf.params)]
    assert len(leaves) > 25
    assert not lacking


@pytest.mark.parametrize("where", ["", "--remote"])
def test_scores_equal_the_cores_in_every_format(sctop, core_basis, query, where):
    expected = core_basis.score(query)
    readers = {
        "csv": lambda path: pd.read_csv(path).filter(like="score:"),
        "parquet": lambda path: pd.read_parquet(path).filter(like="score:"),
        "h5ad": lambda path: anndata.read_h5ad(path).X,
    }
    for format, read_scores in readers.items():
        summary = sctop(f"score pancreas query.h5ad -o out.{format} {where} --json")
        np.testing.assert_allclose(read_scores(f"out.{format}"), expected.scores, atol=1e-6)
        assert summary["labels"] == expected.calls["label"].value_counts().to_dict()
    assert json.loads(Path("out.csv.provenance.json").read_text())["provenance"] == summary["provenance"]
    grouped = sctop(f"score pancreas query.h5ad -o out.csv --by cell_type --percentile {where}")
    assert re.search(r"^beta +\d+ +beta +ok", grouped.stdout, re.MULTILINE)
    assert pd.read_csv("out.csv", index_col="group").loc["beta", "percentile"] > 0


@pytest.mark.parametrize("where", ["", "--remote"])
def test_explaining(sctop, where):
    explanation = sctop(f"explain pancreas query.h5ad --group cell_type=beta --versus delta {where} --json")
    assert sum(row["contribution"] for row in explanation["table"]) == pytest.approx(explanation["score"])
    assert "(all other genes)" in sctop(f"explain pancreas query.h5ad --row 3 {where}").stdout
    assert "INS" in sctop(f"explain pancreas --type beta {where}").stdout
    ranks = sctop(f"explain pancreas --type beta --markers ins,NOTAGENE {where} --json")
    assert (ranks[0]["rank"] <= 20, ranks[1]["rank"]) == (True, None)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "--kind f1",
        "query.h5ad",
        "query.h5ad --type alpha --type beta --color INS",
        "query.h5ad --group cell_type=beta",
        "query.h5ad --row 0 --kind contributions --type beta --versus alpha",
    ],
)
def test_plots_name_the_version(sctop, tmp_path, arguments):
    sctop(f"plot pancreas {arguments} -o figure.html")
    assert "pancreas@1" in (tmp_path / "figure.html").read_text()


@pytest.mark.parametrize("where", ["", "--remote"])
def test_inspecting_shows_the_columns_of_the_annotations_too(sctop, cells, where):
    cells.obs[["cell_type"]].rename(columns={"cell_type": "annotation"}).to_csv("labels.csv")
    assert "annotation" in sctop(f"inspect query.h5ad --annotations labels.csv {where} --json")["label_columns"]


def test_metadata_is_edited_without_a_new_version(sctop):
    built = sctop("build edited atlas.h5ad --label cell_type --tissue gut --json")
    assert sctop("edit edited --tissue pancreas --json")["tissue"] == "pancreas"
    assert sctop("show edited@latest --json")["digest"] == built["digest"]


def test_a_basis_goes_from_a_file_to_prod(sctop):
    assert "cell_type" in sctop("inspect atlas.h5ad").stdout
    built = sctop("build islets atlas.h5ad --label cell_type --folds 3 --description 'Human islets'")
    assert "sctop publish islets@1" in built.stderr
    assert "islets@1 (draft)" in sctop("show islets").stdout

    assert "--drop" not in built.stdout  # its small types are called well
    assert (
        sctop(f"{derive_command('islets@1', {'drop': ['mast']}).removeprefix('sctop ')} --json")["parent"] == "islets@1"
    )
    merged = sctop("derive islets@1 --merge 'islet=alpha,beta' --rename gamma=PP --seed 1 -m coarser --json")
    assert {"islet", "PP"} <= {kind["name"] for kind in merged["types"]}
    assert re.search(r"beta +islet +\d+", sctop("diff islets@1 islets@3 --on query.h5ad").stdout)

    assert sctop("policy islets --require-external --min-f1-macro 0.5 --json")["min_f1_macro"] == 0.5
    assert "require-external" in sctop("publish islets --dry-run", exits=2).stdout
    label_map = '{"alpha": "islet", "beta": "islet", "gamma": "PP"}'
    assert "islet" in sctop(f"validate islets query.h5ad --label cell_type --label-map '{label_map}'").stdout
    assert sctop("validate islets --group-by donor --json")["kind"] == "cross"
    assert "islets@3 is published" in sctop("publish islets").stdout
    assert "no time" in sctop("publish islets@1 --override 'no time'").stdout

    sctop("alias islets prod 3 --expect 0")
    sctop("alias islets prod 1 --expect 2", exits=2)
    sctop("alias islets prod islets@1")
    assert sctop("alias islets prod --rollback --json")["version"] == 3
    assert len(sctop("history islets@prod --json")) == 3
    sctop("withdraw islets@1 --reason superseded")
    assert sctop("score islets@1 query.h5ad -o out.csv").stderr.count("superseded") == 1
    assert sctop("score islets@1 query.h5ad -o out.csv --remote").stderr.count("superseded") == 1

    assert "Further validations" in sctop("show islets@prod").stdout
    assert "same arrays" in sctop("verify islets@prod --rebuild").stdout
    assert [version["number"] for version in sctop("list islets --json")] == [3, 2]
    assert "prod=3" in sctop("search human islets --cell-type PP --gene ins").stdout
    assert "Build islets" in sctop("jobs").stdout


def test_a_recipe_file_gives_the_same_version(sctop):
    sctop("export pancreas@1 -o recipe.json")
    again = sctop("build pancreas atlas.h5ad --recipe recipe.json --json")
    assert (again["reference"], again["created"]) == ("pancreas@1", False)


def test_several_files_each_take_their_own_options(sctop):
    maps = """--label-map '' --label-map '{"beta": "other beta"}'"""
    version = sctop(f"build both atlas.h5ad query.h5ad --label cell_type {maps} --json")
    sources = {kind["name"]: set(kind["sources"]) for kind in version["types"]}
    assert (sources["beta"], sources["other beta"], len(sources["alpha"])) == ({"atlas.h5ad"}, {"query.h5ad"}, 2)


def test_an_export_imports_again(sctop):
    sctop("derive pancreas@1 --method sctop2 --into classic -m 'for sctop'")
    sctop("export classic@1 -o basis.h5ad")
    assert "unvalidated" in sctop("import imported basis.h5ad --drop delta").stdout
    assert "imported@1" in sctop("show imported").stdout


def test_a_gene_list_is_checked_and_cut_to(sctop, core_basis, tmp_path):
    genes = {gene for name in core_basis.types for gene in core_basis.top_genes(name, 15).index}
    (tmp_path / "panel.txt").write_text("\n".join(sorted(genes)))
    assert f"{len(genes)} of your {len(genes)}" in sctop("check pancreas@1 panel.txt").stdout
    assert sctop("derive pancreas@1 --panel panel.txt --into panel -m cut --json")["n_genes"] == len(genes)


def test_users_text_stays_text(sctop):
    name = "[bold]:smile:\x1b[2J"
    printed = sctop(f"derive pancreas@1 --rename 'beta={name}' --into odd -m '[/] why'").stdout
    assert r"[bold]:smile:\x1b[2J" in printed
    assert "[/] why" in printed


def test_a_token_works_until_it_is_revoked(sctop, monkeypatch):
    token = sctop("tokens --create pipeline --days 1 --json")
    monkeypatch.setenv("SCTOP_TOKEN", token["secret"])
    assert "pipeline" in sctop("tokens").stdout
    sctop(f"tokens --revoke {token['id']}")
    sctop("list", exits=2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("build fails atlas.h5ad --label kind", "cell_type"),
        ("build fails atlas.h5ad", "--label"),
        ("build fails missing.h5ad --label cell_type", "missing.h5ad"),
        ("build Fails atlas.h5ad --label cell_type", "lower-case"),
        ("build fails atlas.h5ad --recipe missing.json", "missing.json"),
        ("derive pancreas --drop betta -m why", "'beta'"),
        ("derive pancreas --merge alpha,beta -m why", "NEW=TYPE,TYPE"),
        ("score pancreas query.h5ad -o ./query.h5ad", "is an input"),
        ("score pancreas@prod query.h5ad -o out.csv --offline", "not in the cache"),
        ("explain pancreas query.h5ad --cell nobody", "no cell 'nobody'"),
        ("policy pancreas --min-f1-macro high", "min_f1_macro"),
        ("alias pancreas prod", "VERSION"),
        ("derive pancreas --tau nan -m why", "cannot be sent"),
    ],
)
def test_a_refusal_names_its_cause_and_exits_with_2(sctop, line, cause):
    outcome = sctop(line, exits=2)
    assert cause in outcome.stderr
    assert not outcome.stdout


def test_datasets_and_results_are_listed_shared_saved_and_deleted(sctop, server, monkeypatch):
    monkeypatch.setenv("SCTOP_TOKEN", server.add_user("keeper", "curator"))
    sctop("score pancreas@1 query.h5ad -o first.csv --remote")
    [dataset], [result] = sctop("datasets --json"), sctop("results --json")
    assert all(text in sctop("datasets").output for text in (dataset["id"], "query.h5ad", "of your 1.0 TB"))
    assert all(text in sctop("results").output for text in (result["id"], "pancreas@1"))
    assert sctop(f"datasets {dataset['id']} --share --json")[0]["shared"]
    sctop("datasets --delete", exits=2)
    sctop("results unknown --delete", exits=2)

    sctop(f"results {result['id']} -o again.csv --delete")
    assert Path("again.csv").read_text() == Path("first.csv").read_text()
    assert "You use 0 bytes" in sctop(f"datasets {dataset['id']} --delete --discard-uploads").output
    assert sctop("datasets --json") == sctop("results --json") == []


def test_a_derived_panel_of_mouse_genes_is_mapped_with_orthologs(sctop, cells):
    detected = cells.var_names[np.asarray((cells.X > 0).sum(axis=0)).ravel().argsort()[-600:]]
    mouse = pd.read_csv(files("sctop_core.genes") / "data/mouse.tsv.gz", sep="\t", names=["id", "symbol"])
    Path("panel.txt").write_text("\n".join(mouse["id"][mouse["symbol"].str.upper().isin(detected)]))
    line = "derive pancreas@1 --into mouse-panel --panel panel.txt -m Panel"
    assert "--orthologs" in sctop(line, exits=2).output
    assert sctop(f"{line} --orthologs --json")["n_genes"] > 400
