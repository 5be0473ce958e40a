"""Stores one of everything with a release, records what that release answers, and packs both as VERSION.tar.xz.

    python tests/service/released/freeze.py FOLDER POSTGRESQL_URL

Run it with the Python of an environment that has the release. FOLDER must be new, and the database empty. MLflow
keeps the folder's path, so choose one that says nothing of you.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

import cells
import httpx

import sctop_core
from sctop_client import Registry

SCTOP = Path(sys.executable).with_name("sctop")
CENTURY_DAYS = 36500

RECIPES = {
    "mean": {"group_by": "donor"},
    "weighted": {"method": "weighted"},
    "sctop2": {"method": "sctop2", "tau": 0.2},
    "sctop1": {"method": "sctop1", "holdout": 0.3},
    "mean-anova": {"anova": 400},
    "weighted-anova": {"method": "weighted", "anova_percentile": 50, "standardize": True},
    "sctop2-anova": {"method": "sctop2", "anova": 400, "standardize": True},
    "mean-panel": {"panel": cells.gene_names()["symbol"].tolist()[: cells.GENES : 2]},
}
QUESTIONS = {
    "cells": {"query": "all_genes.h5ad", "percentile": True},
    "groups": {"query": "all_genes.h5ad", "by": "cluster"},
    "threshold": {"query": "all_genes.h5ad", "tau": 0.45},
    "most genes": {"query": "most_genes.h5ad", "controls": "second.h5ad", "controls_label": "cell_type"},
    "few genes": {"query": "few_genes.h5ad"},
    "groups on few genes": {"query": "few_genes.h5ad", "by": "cluster"},
    # Under 70% of the genes, a constant joins the columns.
    "69% of the genes": {"query": "690_genes.h5ad"},
    "71% of the genes": {"query": "710_genes.h5ad"},
    "doubtful cells": {"query": "doubtful.h5ad"},
    "logs by id": {"query": "logs_by_id.h5ad"},
    "orthologs": {"query": "mouse.h5ad", "orthologs": True},
}


def write_inputs():
    query, third = cells.query(), cells.study(2, 90)
    inputs = {
        "atlas": cells.study(0, 360),
        "second": cells.study(1, 120),
        "all_genes": query[:, : cells.GENES],
        "most_genes": query[:, 160:],
        "few_genes": query[:, : cells.GENES : 3],
        "690_genes": query[::4, :690],
        "710_genes": query[::4, :710],
        "doubtful": cells.doubtful(),
        "logs_by_id": cells.named_by("id", cells.log_normalised(query))[:, ::-1],
        "mouse": cells.named_by("mouse", query),
    }
    for name, data in inputs.items():
        data.copy().write_h5ad(f"inputs/{name}.h5ad")
    cells.log_normalised(third).to_df().T.to_csv("inputs/third.csv.gz")
    third.obs.replace({"beta": "B"}).to_csv("inputs/third_labels.csv")


def sctop(*arguments, **variables):
    subprocess.run([SCTOP, *arguments], env=os.environ | variables, check=True)


@contextmanager
def serving():
    with subprocess.Popen([SCTOP, "serve", "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["address"]
        finally:
            server.terminate()


def ask(url, token, method, path, **request):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.request(method, f"{url}/api/v1{path}", headers=headers, trust_env=False, timeout=60, **request)


def add_users(url, admin):
    """Secrets by token id, with one revoked and one of an inactive user. The first three are the roles' own."""
    with Registry(url, admin) as registry:
        secrets = {registry.tokens()[0]["id"]: admin}
        for name, role in {"curator": "curator", "reader": "reader", "former-curator": "curator"}.items():
            ask(url, admin, "POST", "/users", json={"name": name, "role": role}).raise_for_status()
            token = registry.create_token("laptop", user=name, days=CENTURY_DAYS if role == "reader" else None)
            secrets[token["id"]] = token["secret"]
        ask(url, admin, "PATCH", "/users/former-curator", json={"active": False}).raise_for_status()
        token = registry.create_token("lost", user="curator")
        registry.revoke_token(token["id"])
    return secrets | {token["id"]: token["secret"]}


def curate(registry):
    about = {"description": "Generated cells – for tests", "tissue": "pancreas", "license": "MIT"}  # noqa: RUF001
    registry.build("islets", "inputs/atlas.h5ad", label="cell_type", group_by="donor", publish=True, **about)
    registry.edit("islets", citation="No study: the counts are drawn at random")
    registry.validate("islets@1", "inputs/second.h5ad", label="cell_type")
    registry.validate("islets@1", folds=3)
    registry.alias("islets", "prod", 1)
    registry.derive("islets@1", merge={"T": ["CD4+ T", "CD8+ T"]}, reason="They are hard to tell apart", publish=True)
    registry.alias("islets", "prod", 2, expect=1, reason="Try the merged types")
    registry.roll_back_alias("islets", "prod", reason="Both kinds of T cell are needed")
    registry.alias("islets", "staging", 2)
    registry.alias("islets", "old", 1)
    registry.remove_alias("islets", "old", reason="Nothing uses it")
    registry.set_policy("islets", require_external=True, min_f1_macro=0.6, min_type_cells=20, max_drop=0.05)
    registry.derive("islets@2", drop=["delta"], where={"donor": ["donor 0", "donor 1"]}, reason="Two donors")
    registry.publish("islets@3", override="There is no other dataset yet")
    registry.withdraw("islets@3", "It lacks delta cells")
    registry.derive("islets@1", settings={"method": "weighted", "anova": 500}, reason="A draft")

    panel = RECIPES["mean-panel"]["panel"]
    registry.derive("islets@4", into="panel", panel=panel, settings={"anova": None}, reason="For a probe kit")
    third = {"data": "inputs/third.csv.gz", "annotations": "inputs/third_labels.csv", "label": "cell_type"}
    more = [third | {"label_map": {"B": "beta", "delta": None}}]
    registry.build("two-studies", "inputs/atlas.h5ad", label="cell_type", more=more, publish=True)
    for method, file in {"sctop2": "inputs/basis.csv", "sctop1": "inputs/basis.h5ad"}.items():
        registry.build("package", "inputs/atlas.h5ad", label="cell_type", publish=True, **RECIPES[method])
        registry.export("package", file)
        registry.import_basis("imported", file)
    registry.validate("imported@1", "inputs/second.h5ad", label="cell_type")
    registry.publish("imported@1")


def save_bundles(registry):
    for name, recipe in RECIPES.items():
        sctop_core.build("inputs/atlas.h5ad", label="cell_type", **recipe).save(f"bundles/{name}")
    registry.pull("imported@1").save("bundles/imported")


def record_scores(bases):
    """Under scores/DIGEST, a table for each question, and the genes behind one cell's score."""
    for basis in bases:
        folder = Path("scores", basis.digest)
        folder.mkdir(parents=True)
        for name, question in QUESTIONS.items():
            files = {key: f"inputs/{question[key]}" for key in ("query", "controls") if key in question}
            table = basis.score(**question | files).table()
            if name == "doubtful cells":  # their scores would double the archive
                table = table[["label", "status"]]
            table.to_csv(folder / f"{name}.csv", float_format="%.6f")
        basis.explain("inputs/most_genes.h5ad", cell="cell_5").table.to_csv(folder / "explanation.csv")


def record_api(url, secrets, paths):
    """What each token gets: a body, or the status of a refusal."""

    def answer(secret, path):
        response = ask(url, secret, "GET", path)
        return response.json() if response.is_success else response.status_code

    return {token: {path: answer(secret, path) for path in paths} for token, secret in secrets.items()}


def catalogue_paths(versions):
    paths = ["/me", "/users", "/tokens", "/events", "/bases", "/bases?cell_type=CD4", "/bases?q=generated"]
    paths += [f"/bases?gene={gene}" for gene in cells.gene_names()["id"][:2]]
    for name in sorted({version["name"] for version in versions}):
        paths += [f"/bases/{name}{part}" for part in ("", "/versions?withdrawn=true", "/versions/published")]
    for version in versions:
        path = f"/bases/{version['name']}/versions/{version['number']}"
        paths += [path, f"{path}/validations", f"{path}/files"]
    return [*paths, "/bases/islets/aliases/prod", "/bases/islets/versions/staging"]


def fill_home(url, secrets):
    _, curator_token, reader_token, *_ = secrets.values()
    with Registry(url, curator_token) as curator, Registry(url, reader_token) as reader:
        curate(curator)
        save_bundles(curator)
        reader.score("islets@prod", "inputs/all_genes.h5ad")  # leaves a private dataset, a job and its result
        [job] = reader.jobs()
        versions = [version for basis in curator.list() for version in curator.versions(basis["name"], withdrawn=True)]
        loose = {folder.name: sctop_core.load(folder) for folder in sorted(Path("bundles").iterdir())}
        pulled = [curator.pull(version["reference"]) for version in versions]
        record_scores({basis.digest: basis for basis in [*pulled, *loose.values()]}.values())
        gates = {version["reference"]: curator.gates(version["reference"]) for version in versions}
    return {
        "questions": QUESTIONS,
        "bundles": {name: describe(basis) for name, basis in loose.items()},
        "versions": {version["reference"]: version["digest"] for version in versions},
        "gates": {name: {gate["gate"]: gate["passed"] for gate in found} for name, found in gates.items()},
        "curator": list(secrets)[1],
        "catalogue": record_api(url, secrets, catalogue_paths(versions)),
        "not_in_backups": record_api(url, secrets, ["/datasets", f"/jobs/{job['id']}"]),
        "scoring_job": {"id": job["id"], "token": list(secrets)[2], "version": "islets@1"},
    }


def describe(basis):
    facts = {name: getattr(basis, name) for name in ("digest", "types", "provenance", "report")}
    metrics = basis.metrics and {name: getattr(basis.metrics, name) for name in ("top1", "top3", "f1_macro", "split")}
    return facts | {"recipe": basis.recipe.model_dump(mode="json"), "metrics": metrics}


def dump_team(database_url):
    """A team's database is migrated in place, which a restore does not show. Its objects are the backup's."""
    sctop("admin", "restore", "backup", SCTOP_HOME="team", SCTOP_DATABASE_URL=database_url)
    shutil.rmtree("team")
    subprocess.run(["pg_dump", "--no-owner", "--no-privileges", "--file=postgresql.sql", database_url], check=True)


def pack(archive, secrets):
    def unowned(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    Path("home/token").unlink()
    for file in filter(Path.is_file, Path().rglob("*")):
        assert not any(secret.encode() in file.read_bytes() for secret in secrets), f"{file} holds a secret"
    with tarfile.open(archive, "x:xz", preset=9) as packed:
        for path in sorted(Path().iterdir()):
            packed.add(path, filter=unowned)


def freeze(folder, database_url):
    archive = Path(__file__).absolute().with_name(f"{sctop_core.__version__}.tar.xz")
    folder.mkdir()
    os.chdir(folder)
    for name in [name for name in os.environ if name.startswith("SCTOP_")]:
        del os.environ[name]
    os.environ.update(SCTOP_HOME=str(folder / "home"), SCTOP_RETENTION_DAYS=str(CENTURY_DAYS), LOGNAME="admin")
    Path("inputs").mkdir()
    write_inputs()
    with serving() as url:
        secrets = add_users(url, Path("home/token").read_text().strip())
        Path("answers.json").write_text(json.dumps(fill_home(url, secrets), indent=1))
    sctop("admin", "backup", "backup")
    dump_team(database_url)
    pack(archive, secrets.values())


if __name__ == "__main__":
    freeze(Path(sys.argv[1]).absolute(), sys.argv[2])
