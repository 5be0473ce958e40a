"""Varies one dimension at a time, up to a million cells from a file."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

import sctop_core
from benchmarks.speed.inputs import LABEL, make_cells, write_atlas
from benchmarks.speed.measure import SCTOP, duration, once, row, run, seconds_and_peak, table, typical

_BUILD = "import sys, sctop_core; sctop_core.build(sys.argv[1], 'cell_type')"


def sweep(_: Path) -> None:
    columns = ("varied", "build", "first score", "score", "one thread's sum of the input", "score over that")
    table("One dimension at a time, from 20,000 pancreas cells of 9 types in memory", *columns)
    for name, n_cells, shape in (
        ("1 cell", 1, {}),
        *((f"{n:,} cells", n, {}) for n in (1_000, 20_000, 100_000)),
        *((f"{n} types", 20_000, {"types": n}) for n in (100, 500)),
        *((f"{n:,} genes", 20_000, {"genes": n}) for n in (300, 5_000, 60_000)),
        *((kind, 20_000, {"values": kind}) for kind in ("log-normalised", "all-distinct")),
    ):
        reference = make_cells(max(n_cells, 1_000), **shape)
        query = make_cells(n_cells, seed=1, **shape)
        built = duration(typical(partial(sctop_core.build, reference, LABEL))) if n_cells > 1 else ""
        score = partial(sctop_core.build(reference, LABEL).score, query)
        first, again = once(score), typical(score)
        limit = typical(partial(_read_once, query.X.data, query.X.indices))
        row(name, built, duration(first), duration(again), duration(limit), f"{again / limit:.1f}")


def _read_once(*arrays: np.ndarray) -> None:
    for array in arrays:
        np.add.reduce(array.view(np.int32), dtype=np.int32)


def atlas(folder: Path) -> None:
    columns = ("file", "size", "reading its bytes", "`sctop_core.build`", "`sctop build`", "`sctop score`")
    table("From a file of 100 types and 35,000 genes: whole process, and peak memory", *columns)
    for by_columns in (False, True):
        for n_cells in (100_000, 1_000_000):
            path, home = folder / "atlas.h5ad", folder / "atlas"
            write_atlas(path, n_cells, by_columns)
            sctop = ("env", f"SCTOP_HOME={home}", SCTOP)
            runs = [
                seconds_and_peak(sys.executable, "-c", _BUILD, path),
                seconds_and_peak(*sctop, "build", "atlas", path, "--label", LABEL, "--publish"),
                seconds_and_peak(*sctop, "score", "atlas@1", path, "-o", folder / "scores.parquet"),
            ]
            reading = typical(partial(run, "dd", f"if={path}", "of=/dev/null", "bs=4194304"))
            name, size = f"{n_cells:,} cells, {'CSC' if by_columns else 'CSR'}", f"{path.stat().st_size / 1e9:.1f} GB"
            row(name, size, duration(reading), *(f"{duration(seconds)}, {peak:.2f} GB" for seconds, peak in runs))
            run("rm", "-r", path, home)
