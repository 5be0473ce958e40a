"""Times each feature through each interface, on a small and a large file."""

import itertools
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import httpx

import sctop_core
from benchmarks.speed.inputs import LABEL, make_cells
from benchmarks.speed.measure import SCTOP, duration, row, run, table, typical
from sctop_client import Registry
from sctop_core import figures
from sctop_core.results.outputs import Destination
from tests.service.harness import live_server

Works = dict[str, Callable[[], object]]
FEATURES = ("read", "build", "validate", "score", "explain", "group", "diff", "plot", "upload", "pull")
_VERSIONS = "/bases/cells/versions"
_seeds = itertools.count(1)  # the same request again would only return the version that exists


def features(folder: Path) -> None:
    for n_cells in (1_000, 50_000):
        table(f"Each feature on a file of {n_cells:,} pancreas cells", "feature", "core", "command", "client", "REST")
        file = folder / "cells.h5ad"
        make_cells(n_cells).write_h5ad(file)
        with (
            live_server(folder / f"features{n_cells}") as server,
            Registry(server.url, server.token) as registry,
            server.client() as client,
        ):
            registry.build("cells", make_cells(2_000, seed=1), label=LABEL, publish=True)
            registry.derive("cells@1", reason="something to compare with", drop=["type 0"])
            sctop = partial(run, SCTOP, SCTOP_URL=server.url, SCTOP_TOKEN=server.token)
            interfaces = [
                _core(file, registry.pull("cells@1"), registry.pull("cells@2"), registry.fetch("cells@1")["folder"]),
                _command(file, sctop),
                _client(file, registry),
                _rest(file, client, registry.upload(file)["id"]),
            ]
            for feature in FEATURES:
                row(
                    feature, *(duration(typical(works[feature], 3)) if feature in works else "" for works in interfaces)
                )


def _core(file: Path, basis: sctop_core.Basis, other: sctop_core.Basis, bundle: str) -> Works:
    return {
        "read": lambda: sctop_core.inspect(file),
        "build": lambda: sctop_core.build(file, LABEL),
        "validate": lambda: basis.validate(file, label=LABEL),
        "score": lambda: Destination.choose(file.with_suffix(".csv")).write(basis.score_chunks(file)),
        "explain": lambda: basis.explain(file, cell="0_0_5"),
        "group": lambda: basis.score(file, by=LABEL),
        "diff": lambda: basis.diff(other, on=file),
        "plot": lambda: figures.save(basis.score(file).plot(), file.with_suffix(".html")),
        "pull": lambda: sctop_core.load(bundle),
    }


def _command(file: Path, sctop: Callable[..., str]) -> Works:
    return {
        "read": lambda: sctop("inspect", file),
        "build": lambda: sctop("build", "cells", file, "--label", LABEL, "--seed", next(_seeds)),
        "validate": lambda: sctop("validate", "cells@1", file, "--label", LABEL),
        "score": lambda: sctop("score", "cells@1", file, "-o", file.with_suffix(".csv")),
        "explain": lambda: sctop("explain", "cells@1", file, "--cell", "0_0_5"),
        "group": lambda: sctop("score", "cells@1", file, "--by", LABEL, "-o", file.with_suffix(".csv")),
        "diff": lambda: sctop("diff", "cells@1", "cells@2", "--on", file),
        "plot": lambda: sctop("plot", "cells@1", file, "-o", file.with_suffix(".html")),
        "pull": lambda: sctop("pull", "cells@1", SCTOP_HOME=str(file.with_name(f"cache{next(_seeds)}"))),
    }


def _client(file: Path, registry: Registry) -> Works:
    def pull() -> None:
        shutil.rmtree(registry.fetch("cells@1")["folder"])
        registry.pull("cells@1")

    return {
        "read": lambda: registry.inspect(file),
        "build": lambda: registry.build("cells", file, label=LABEL, seed=next(_seeds)),
        "validate": lambda: registry.validate("cells@1", file, label=LABEL),
        "score": lambda: registry.score_to_file("cells@1", file, file.with_suffix(".csv")),
        "explain": lambda: registry.explain("cells@1", file, cell="0_0_5"),
        "group": lambda: registry.score("cells@1", file, by=LABEL),
        "diff": lambda: registry.diff("cells@1", "cells@2", on=file),
        "plot": lambda: figures.save(registry.score("cells@1", file).plot(), file.with_suffix(".html")),
        "upload": lambda: registry.upload(_never_sent(file)),
        "pull": pull,
    }


def _rest(file: Path, client: httpx.Client, dataset: str) -> Works:
    def job(path: str, **request: Any) -> str:
        state = client.post(path, json=request).raise_for_status().json()
        while state["state"] in ("queued", "running"):
            state = client.get(f"/jobs/{state['id']}", params={"wait": 10}).raise_for_status().json()
        if state["error"]:
            raise RuntimeError(state["error"])
        return str(state["id"])

    def score(**options: str) -> None:
        scored = job(f"{_VERSIONS}/1/score", dataset=dataset, **options)
        client.get(f"/scores/{scored}", params={"format": "csv"}).raise_for_status()

    def upload() -> None:
        with _never_sent(file).open("rb") as content:
            blocks = iter(partial(content.read, 2**20), b"")
            client.post("/datasets", params={"name": file.name}, content=blocks).raise_for_status()

    return {
        "read": lambda: job(f"/datasets/{dataset}/inspection"),
        "build": lambda: job(_VERSIONS, recipe={"label": LABEL, "seed": next(_seeds)}, inputs=[{"dataset": dataset}]),
        "validate": lambda: job(
            f"{_VERSIONS}/1/validations", kind="external", dataset=dataset, source={"label": LABEL}
        ),
        "score": score,
        "explain": lambda: job(f"{_VERSIONS}/1/explain", dataset=dataset, cell="0_0_5"),
        "group": lambda: score(by=LABEL),
        "diff": lambda: job("/diff", old="cells@1", new="cells@2", on={"dataset": dataset}),
        "upload": upload,
        "pull": lambda: client.get(f"{_VERSIONS}/1/export", params={"format": "zip"}).raise_for_status(),
    }


def _never_sent(file: Path) -> Path:
    """One more byte gives the file another digest. HDF5 ignores what follows its end."""
    with file.open("ab") as end:
        end.write(b"\0")
    return file
