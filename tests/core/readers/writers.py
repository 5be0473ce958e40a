"""Saves one data set the way each tool would."""

import io
import shutil
import warnings
from collections.abc import Callable
from compression import gzip
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from anndata import AnnData
from zarr import open_group


def h5ad(layout: str = "csr", compression: str | None = None) -> Callable[[AnnData, Path], Path]:
    def write(adata: AnnData, folder: Path) -> Path:
        _relaid(adata, layout).write_h5ad(folder / "data.h5ad", compression=compression)
        return folder / "data.h5ad"

    return write


def zarr(layout: str, version: int) -> Callable[[AnnData, Path], Path]:
    def write(adata: AnnData, folder: Path) -> Path:
        with warnings.catch_warnings(action="ignore"):
            store = open_group(folder / "data.zarr", mode="w", zarr_format=version)
            anndata.io.write_elem(store, "/", _relaid(adata, layout))
        return folder / "data.zarr"

    return write


def newest_anndata(suffix: str, layout: str = "csr") -> Callable[[AnnData, Path], Path]:
    """With numbered columns and layers, the narrowest indices, and for zarr its shards."""

    def write(adata: AnnData, folder: Path) -> Path:
        save = AnnData.write_zarr if suffix == "zarr" else AnnData.write_h5ad
        with anndata.settings.override(write_csr_csc_indices_with_min_possible_dtype=True):
            save(_relaid(adata, layout), folder / f"data.{suffix}", compat=list(anndata.WriteCompat)[-1])
        return folder / f"data.{suffix}"

    return write


def _relaid(adata: AnnData, layout: str) -> AnnData:
    matrix = adata.X.toarray() if layout == "dense" else adata.X.asformat(layout)
    return AnnData(matrix, obs=adata.obs.copy(), var=adata.var.copy())


def old_h5ad(adata: AnnData, folder: Path) -> Path:
    """As AnnData 0.6 wrote it."""
    with h5py.File(folder / "old.h5ad", "w") as file:
        _sparse_parts(file.create_group("X"), adata.X)
        file["X"].attrs.update(h5sparse_format="csr", h5sparse_shape=adata.shape)
        file["obs"] = np.rec.fromarrays([_ascii(adata.obs_names)], names="index")
        file["var"] = np.rec.fromarrays(
            [_ascii(adata.var_names), _ascii(adata.var["gene_ids"])], names="index,gene_ids"
        )
    return folder / "old.h5ad"


def _ascii(texts) -> np.ndarray:
    return np.array(list(texts), dtype="S")


def _sparse_parts(group, matrix) -> None:
    for part in ("data", "indices", "indptr"):
        values = getattr(matrix, part).astype(np.int32 if part == "data" else np.int64)
        group.create_dataset(part, data=values, compression="gzip", shuffle=True, chunks=(80_000,), maxshape=(None,))


def cellranger_h5(version: int) -> Callable[[AnnData, Path], Path]:
    def write(adata: AnnData, folder: Path) -> Path:
        with h5py.File(folder / "filtered_feature_bc_matrix.h5", "w") as file:
            group = file.create_group("matrix" if version == 3 else "GRCh38")
            _sparse_parts(group, adata.X)
            group["shape"], group["barcodes"] = adata.shape[::-1], _ascii(adata.obs_names)
            ids, names = ("features/id", "features/name") if version == 3 else ("genes", "gene_names")
            group[ids], group[names] = _ascii(adata.var["gene_ids"]), _ascii(adata.var_names)
            if version == 3:
                group["features/feature_type"] = _ascii(["Gene Expression"] * adata.n_vars)
                group["features/genome"] = _ascii(["GRCh38"] * adata.n_vars)
        return folder / "filtered_feature_bc_matrix.h5"

    return write


def mtx(
    names: tuple[str, str, str] = ("matrix.mtx.gz", "features.tsv.gz", "barcodes.tsv.gz"), columns: int = 3
) -> Callable[[AnnData, Path], Path]:
    """`columns` is the width of the features file: 1 holds the ids alone, and 6 is Multiome's."""

    def write(adata: AnnData, folder: Path) -> Path:
        matrix = io.BytesIO()
        scipy.io.mmwrite(matrix, adata.X.T.astype(np.int64), symmetry="general")
        rows = (
            [*pair, "Gene Expression", "chr1", "1", "9"] for pair in adata.var["gene_ids"].reset_index().values[:, ::-1]
        )
        features = "".join("\t".join(row[:columns]) + "\n" for row in rows)
        barcodes = "".join(f"{cell}\n" for cell in adata.obs_names)
        (folder / "matrix").mkdir(parents=True, exist_ok=True)
        for name, content in zip(names, (matrix.getvalue(), features.encode(), barcodes.encode()), strict=True):
            (folder / "matrix" / name).write_bytes(gzip.compress(content, 4) if name.endswith(".gz") else content)
        return folder / "matrix"

    return write


def loom(adata: AnnData, folder: Path) -> Path:
    with h5py.File(folder / "data.loom", "w") as file:
        chunks = (min(64, adata.n_vars), min(64, adata.n_obs))
        values = adata.X.T.toarray().astype(np.float32)
        file.create_dataset("matrix", data=values, chunks=chunks, compression="gzip", compression_opts=2)
        file["row_attrs/Gene"], file["row_attrs/Accession"] = _ascii(adata.var_names), _ascii(adata.var["gene_ids"])
        file["col_attrs/CellID"] = _ascii(adata.obs_names)
        file.attrs["LOOM_SPEC_VERSION"] = "2.0.1"
        for group in ("layers", "row_graphs", "col_graphs"):
            file.create_group(group)
    return folder / "data.loom"


def table(name: str, *, genes_in_rows: bool, **csv_options) -> Callable[[AnnData, Path], Path]:
    def write(adata: AnnData, folder: Path) -> Path:
        frame = dense_frame(adata)
        frame = frame / 8 if "decimal" in csv_options else frame.astype(np.int32)
        (frame.T if genes_in_rows else frame).to_csv(folder / name, **csv_options)
        return folder / name

    return write


def archived(write: Callable[[AnnData, Path], Path], kind: str) -> Callable[[AnnData, Path], Path]:
    def pack(adata: AnnData, folder: Path) -> Path:
        inner = write(adata, folder)
        return Path(shutil.make_archive(str(folder / "packed"), kind, inner.parent, inner.name))

    return pack


def compressed(write: Callable[[AnnData, Path], Path], codec: str) -> Callable[[AnnData, Path], Path]:
    def pack(adata: AnnData, folder: Path) -> Path:
        reason = f"{codec}: use a Python that was built with it"
        compress = pytest.importorskip(f"compression.{codec}", reason=reason, exc_type=ImportError).compress
        (folder / "packed").write_bytes(compress(write(adata, folder).read_bytes(), 1))
        return folder / "packed"

    return pack


WRITERS = {
    "h5ad": h5ad(),
    "h5ad gzip": h5ad(compression="gzip"),
    "h5ad lzf": h5ad(compression="lzf"),
    "h5ad csc": h5ad("csc"),
    "h5ad csc gzip": h5ad("csc", "gzip"),
    "h5ad dense": h5ad("dense"),
    "h5ad dense gzip": h5ad("dense", "gzip"),
    "h5ad 0.6": old_h5ad,
    "h5ad newest": newest_anndata("h5ad"),
    "h5ad newest csc": newest_anndata("h5ad", "csc"),
    "h5ad.gz": compressed(h5ad(), "gzip"),
    "h5ad.zst": compressed(h5ad(), "zstd"),
    "zarr newest": newest_anndata("zarr"),
    "zarr 2": zarr("csr", 2),
    "zarr 3": zarr("csr", 3),
    "zarr csc": zarr("csc", 3),
    "zarr dense zip": archived(zarr("dense", 2), "zip"),
    "10x h5": cellranger_h5(3),
    "10x h5 v2": cellranger_h5(2),
    "10x mtx": mtx(),
    "10x mtx v2": mtx(("matrix.mtx", "genes.tsv", "barcodes.tsv"), 2),
    "10x mtx ids only": mtx(columns=1),
    "10x mtx multiome": mtx(columns=6),
    "10x mtx geo": mtx(("GSM1_Tcells_counts.mtx.gz", "GSM1_Tcells_genes.txt.gz", "GSM1_Tcells_barcodes.tsv")),
    "10x tar.gz": archived(mtx(), "gztar"),
    "10x tar.zst": compressed(archived(mtx(), "tar"), "zstd"),
    "10x zip": archived(mtx(), "zip"),
    "loom": loom,
    "csv wide": table("wide.csv", genes_in_rows=False),
    "csv.gz long": table("long.csv.gz", genes_in_rows=True),
    "tsv from R": table("r.txt", genes_in_rows=True, sep="\t", index_label=False, quoting=2),
    "spaces from R": table("r.txt", genes_in_rows=True, sep=" ", index_label=False, quoting=2),
    "csv from Excel": table("excel.csv", genes_in_rows=True, sep=";", decimal=",", encoding="utf-8-sig"),
}


def dense_frame(adata: AnnData) -> pd.DataFrame:
    return pd.DataFrame(adata.X.toarray(), adata.obs_names, list(adata.var_names))


def values(data) -> np.ndarray:
    """A data set's whole matrix, gathered from many small chunks."""
    return np.vstack([data.rows(*chunk).to_csr().toarray() for chunk in data.chunks(max(40, data.shape[1] * 3))])
