"""The project's speed goals, each as a ratio to a peer in the same run."""

import json
import os
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import anndata as ad
import httpx

import sctop_core
from benchmarks.speed.inputs import BLOOD, LABEL, PANCREAS, make_cells, real_file
from benchmarks.speed.measure import SCTOP, duration, once, peer_seconds, row, run, run_peer, table, typical
from sctop_client import Registry
from tests.service.harness import live_server
from tests.service.harness.programs import Program, answers, free_port

COLUMNS = ("work", "ours", "peer", "peer's time", "ratio", "goal")
_REQUESTS = 300


def compare(work: str, ours: float, peer: str, theirs: float, goal: object = "") -> None:
    ratio = theirs / ours
    row(work, duration(ours), peer, duration(theirs), f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.2g}", goal)


def race(work: str, ours: Callable[[], object], peer: str, theirs: Callable[[], float], goal: object) -> None:
    """Ours is timed on both sides of the peer, because a shared machine's speed drifts."""
    before, peer_time, after = typical(ours), theirs(), typical(ours)
    compare(work, (before + after) / 2, peer, peer_time, goal)


def scoring(folder: Path) -> None:
    table("Scoring 20,000 cells in memory", *COLUMNS)
    for work, shape, peers in (
        ("pancreas, 9 types", {}, {"sctop": 200, "CellTypist": 25, "SingleR": ""}),
        ("blood, 7 types", {"source": BLOOD}, {"sctop": 200, "CellTypist": 25, "SingleR": ""}),
        ("pancreas, 100 types", {"types": 100}, {"sctop": 100}),
        ("pancreas, log-normalised", {"values": "log-normalised"}, {"sctop": ""}),
        ("pancreas, all-distinct values", {"values": "all-distinct"}, {"sctop": 20}),
    ):
        reference, query = (
            make_cells(5_000 if "types" in shape else 2_000, **shape),
            make_cells(20_000, seed=1, **shape),
        )
        basis = sctop_core.build(reference, LABEL)
        for peer, goal in peers.items():
            theirs = partial(peer_seconds, f"{peer.lower()}_score", reference, query, folder)
            race(work, partial(basis.score, query), peer, theirs, goal)


def building(folder: Path) -> None:
    table("Building from 20,000 cells in memory, with 5-fold validation", *COLUMNS)
    for work, source in (("pancreas", PANCREAS), ("blood", BLOOD)):
        cells = make_cells(20_000, source=source)
        for peer, task in (("sctop, one split", "sctop_build"), ("CellTypist, no validation", "celltypist_train")):
            theirs = partial(peer_seconds, task, cells, cells[:1].copy(), folder)
            race(work, partial(sctop_core.build, cells, LABEL), peer, theirs, 20)


def interfaces(folder: Path) -> None:
    table("Through the interfaces", *COLUMNS)
    with live_server(folder / "targets") as server, Registry(server.url, server.token) as registry:
        reference, query = make_cells(2_000), make_cells(100_000, seed=1)
        registry.build("pancreas", reference, label=LABEL, publish=True)
        score = partial(registry.score, "pancreas@1", query)
        in_process = partial(peer_seconds, "sctop_score", reference, query, folder)
        race("`Registry.score`, 100,000 cells over HTTP", score, "sctop, in process", in_process, 30)

        with server.client() as client:
            ours = _median_seconds(client, "/bases/pancreas/versions/1/score", _our_request(query))
        theirs = _mlflow_seconds(registry.fetch("pancreas@1")["folder"], query, folder)
        compare("one cell over REST, in JSON (median)", ours, "`mlflow models serve`", theirs, "2; under 10 ms")

    run(SCTOP, "build", "blood", real_file(BLOOD), "--label", LABEL, "--method", "sctop2", "--publish")
    run(SCTOP, "export", "blood@1", "-o", folder / "basis.h5ad")
    run(SCTOP, "build", "blood", real_file(BLOOD), "--label", LABEL, "--publish")
    ours = typical(lambda: run(SCTOP, "score", "blood@2", real_file(BLOOD), "-o", folder / "ours.csv"), budget=8)
    theirs = typical(lambda: run_peer("sctop_script", folder / "basis.h5ad", real_file(BLOOD), folder / "theirs.csv"))
    compare("`sctop score` on pbmc3k, whole process", ours, "a script with sctop", theirs, 5)
    row("`sctop --help`", duration(typical(lambda: run(SCTOP, "--help"))), "", "", "", "under 300 ms")


def _our_request(query: ad.AnnData) -> object:
    cell = query.X[0]
    return {"genes": list(query.var_names), "indices": [cell.indices.tolist()], "values": [cell.data.tolist()]}


def _mlflow_seconds(bundle: str, query: ad.AnnData, folder: Path) -> float:
    port, request = free_port(), {"dataframe_split": query[:1].to_df().to_dict("split")}
    command = [sys.executable, "-m", "mlflow", "models", "serve", "--model-uri", bundle, "--env-manager", "local"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    url, variables = f"http://127.0.0.1:{port}", {"MLFLOW_DISABLE_TELEMETRY": "true", "HOME": os.fspath(folder)}
    server = Program(command, folder / "mlflow.log", ready=lambda: answers(f"{url}/ping"), env=variables, cwd=folder)
    try:
        server.start()
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            return _median_seconds(client, "/invocations", request)
    finally:
        server.kill()


def _median_seconds(client: httpx.Client, path: str, request: object) -> float:
    post = partial(
        client.post, path, content=json.dumps(request).encode(), headers={"Content-Type": "application/json"}
    )
    times: list[float] = []
    while len(times) < _REQUESTS and sum(times) < 20:
        times.append(once(lambda: post().raise_for_status()))
    return statistics.median(times)
