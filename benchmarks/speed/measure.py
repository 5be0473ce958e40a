"""Clocks, and the table that shows what they read."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import anndata as ad

SCTOP = Path(sys.executable).with_name("sctop")
PEERS = Path(__file__).with_name("peers.py")

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def typical(work: Callable[[], object], most_runs: int = 30, budget: float = 3) -> float:
    """The median of at least three runs. Their shortest would flatter us beside a peer's one long run."""
    times = [once(work) for _ in range(3)]
    while len(times) < most_runs and sum(times) < budget:
        times.append(once(work))
    return statistics.median(times)


def run(*command: object, **variables: str) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=os.environ | variables)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def seconds_and_peak(*command: object) -> tuple[float, float]:
    """Of the whole process: its time, and its largest process's peak memory in GB."""
    start = time.perf_counter()
    peak = int(run(sys.executable, "-c", _PEAK, *command))
    return time.perf_counter() - start, peak / 1e9


def run_peer(*arguments: object) -> str:
    return run(os.environ["SCTOP_PEER_PYTHON"], "-P", PEERS, *arguments, MPLBACKEND="Agg")


def peer_seconds(task: str, reference: ad.AnnData, query: ad.AnnData, folder: Path) -> float:
    files = folder / "peer_reference.h5ad", folder / "peer_query.h5ad"
    reference.write_h5ad(files[0])
    query.write_h5ad(files[1])
    return float(run_peer(task, *files).split()[-1])


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def table(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
