"""Times each reader beside scanpy's on the same file: python -m benchmarks.readers [--copies N] [FORMAT...]

Needs SCTOP_TEST_DATA, and in SCTOP_PEER_PYTHON a Python with scanpy and loompy. With --atlas CELLS it instead shows
the time and peak memory of one pass over a large h5ad file, stored by rows and by columns.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

# For each format: scanpy's reader, and whether the file is dense and so gets only one copy of the cells.
FORMATS = {
    "h5ad": ("read_h5ad(path)", False),
    "h5ad gzip": ("read_h5ad(path)", False),
    "h5ad csc gzip": ("read_h5ad(path).X.tocsr()", False),
    "h5ad dense gzip": ("read_h5ad(path)", True),
    "zarr 3": ("read_zarr(path)", False),
    "10x h5": ("read_10x_h5(path)", False),
    "10x mtx": ("read_10x_mtx(path)", False),
    "10x mtx v2": ("read_10x_mtx(path)", False),
    "loom": ("connect(path, 'r').sparse().T.tocsr()", True),  # scanpy has no reader of its own
    "csv wide": ("read_csv(path)", True),
    "csv.gz long": ("read_csv(path)", True),
}
PEER_SCRIPT = """
import sys, timeit
from anndata import read_zarr
from loompy import connect
from scanpy import read_10x_h5, read_10x_mtx, read_csv, read_h5ad
path = sys.argv[1]
print(min(timeit.repeat(sys.argv[2], globals=globals(), number=1, repeat=int(sys.argv[3]))))
"""


def read_through(path: Path) -> int:
    """Names, cleaned genes and every value, on the threads that building and scoring use."""
    from sctop_core.compute.parallel import Runner
    from sctop_core.readers import features, read

    features._clean.cache_clear()
    data = read(path)
    assert len(data.cells) == data.shape[0]
    return sum(Runner().map(lambda chunk: len(data.rows(*chunk).values), data.chunks()))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(cells, copies: int, formats: list[str]) -> None:
    import anndata

    from tests.core.readers.writers import WRITERS

    many = anndata.concat([cells] * copies, index_unique="_", merge="same")
    print("| format | cells | ours (s) | scanpy (s) | ratio |\n|---|---|---|---|---|")
    for name in formats:
        call, is_dense = FORMATS[name]
        adata, repeats = (cells, 2) if is_dense else (many, 5)
        with tempfile.TemporaryDirectory() as folder:
            path = WRITERS[name](adata, Path(folder))
            assert 0.99 < read_through(path) / adata.X.nnz <= 1  # without ids, a few genes share a symbol
            ours = min(seconds(lambda path=path: read_through(path)) for _ in range(repeats))
            peer = [os.environ["SCTOP_PEER_PYTHON"], "-W", "ignore", "-c", PEER_SCRIPT, path, call, str(repeats)]
            theirs = float(subprocess.check_output(peer))
        print(f"| {name} | {adata.n_obs:,} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.1f} |", flush=True)


def write_atlas(cells, n_cells: int, layout: str, path: Path) -> None:
    """Repeats the cells, without ever holding the whole matrix."""
    import anndata
    import h5py
    import numpy as np
    import pandas as pd

    copies = -(-n_cells // cells.n_obs)
    matrix = cells.X.asformat(layout)
    obs = pd.DataFrame(index=np.arange(copies * cells.n_obs).astype(str))
    anndata.AnnData(obs=obs, var=cells.var).write_h5ad(path)
    with h5py.File(path, "a") as file:
        file.pop("X", None)
        group = file.create_group("X")
        group.attrs.update({"encoding-type": f"{layout}_matrix", "shape": (len(obs), cells.n_vars)})
        lengths = np.diff(matrix.indptr).astype(np.int64)
        indptr = group["indptr"] = np.cumsum([0, *(np.tile(lengths, copies) if layout == "csr" else lengths * copies)])
        indices = group.create_dataset("indices", (indptr[-1],), np.int32)
        values = group.create_dataset("data", (indptr[-1],), np.float32)
        if layout == "csr":
            for start in range(0, indptr[-1], matrix.nnz):
                indices[start : start + matrix.nnz], values[start : start + matrix.nnz] = matrix.indices, matrix.data
            return
        offsets = np.arange(copies)[:, None] * cells.n_obs
        for gene in np.flatnonzero(lengths):
            own, span = slice(*matrix.indptr[gene : gene + 2]), slice(*indptr[gene : gene + 2])
            indices[span], values[span] = (matrix.indices[own] + offsets).ravel(), np.tile(matrix.data[own], copies)


def measure_pass(path: Path) -> tuple[float, float, float]:
    from sctop_core.readers import inspect

    looking, passing = seconds(lambda: inspect(path)), seconds(lambda: read_through(path))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return looking, passing, peak


def atlas(cells, n_cells: int) -> None:
    print("| layout | cells | inspect (s) | one pass (s) | peak (MB) |\n|---|---|---|---|---|")
    for layout in ("csr", "csc"):
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            write_atlas(cells, n_cells, layout, path := Path(folder) / "atlas.h5ad")
            looking, passing, peak = fresh.submit(measure_pass, path).result()
        print(f"| {layout} | {n_cells:,} | {looking:.1f} | {passing:.1f} | {peak:.0f} |", flush=True)


def main() -> None:
    import anndata

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(FORMATS))
    parser.add_argument("--copies", type=int, default=8, help="of pbmc3k's 2,638 cells, in the sparse formats")
    parser.add_argument("--atlas", type=int, metavar="CELLS")
    options = parser.parse_args()
    cells = anndata.read_h5ad(Path(os.environ["SCTOP_TEST_DATA"]) / "labelled" / "pbmc3k.h5ad")
    cells.X = cells.X.astype("float32")
    if options.atlas:
        atlas(cells, options.atlas)
    else:
        compare(cells, options.copies, options.formats)


if __name__ == "__main__":
    main()
