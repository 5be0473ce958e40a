import io
import pickle
import shutil
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from sctop_core.errors import InputError, ReadError
from sctop_core.readers import LocalCopy, read, regroup, source_files
from sctop_core.readers.hdf5 import Hdf5Array, open_hdf5
from tests.core.readers.writers import WRITERS, dense_frame, mtx, values

SAMPLES = {
    "cellranger_v1_mtx": (12, 343, "X"),
    "cellranger_v2layout_h5/filtered_gene_bc_matrices_h5.h5": (12, 343, "X"),
    "cellranger_v3_mtx": (1107, 507, "X"),
    "cellranger_v3_h5/filtered_feature_bc_matrix.h5": (1107, 507, "X"),
    "cellranger_v3_mtx_antibody/filtered_feature_bc_matrix.tar.gz": (1024, 100, "X"),
    "cellxgene_real_liver_bcells/liver_b_cells.h5ad": (146, 33387, "raw"),
    "h5ad_pre0.7_pbmc68k/adata.h5ad": (700, 765, "raw"),
    "zarr_zip_pbmc68k/10x_pbmc68k_reduced.zarr.zip": (700, 765, "counts"),
    "loom_v2_enge/Enge_2017.loom": (120, 23367, "X"),
    "r_write_table_csv_gz/sc_dropseq.count.csv.gz": (225, 15127, "X"),
    "r_write_table_tsv/pbmc_raw.txt": (80, 230, "X"),
}


@pytest.fixture
def formats(shared_data):
    return shared_data / "formats"


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_real_file_gives_its_cells_genes_and_matrix(formats, sample):
    data = read(formats / sample)
    assert (len(data.cells), len(data.genes), data.origin["matrix"]) == SAMPLES[sample]
    assert values(data).shape == data.shape


@pytest.mark.parametrize(
    "pair",
    [
        ("formats/cellranger_v1_mtx", "formats/cellranger_v2layout_h5/filtered_gene_bc_matrices_h5.h5"),
        ("formats/cellranger_v3_mtx", "formats/cellranger_v3_h5"),
        ("formats/anndata_0.7.8/adata.h5ad", "formats/anndata_0.7.8/adata.zarr.zip"),
        ("formats/r_write_table_csv_gz/sc_dropseq.count.csv.gz", "labelled/cellbench_dropseq_3cl.h5ad"),
        ("formats/loom_v2_enge/Enge_2017.loom", "labelled/pancreas_enge2017_cpm.h5ad"),
    ],
)
def test_real_files_of_the_same_cells_agree(shared_data, pair):
    first, second = (read(shared_data / name) for name in pair)
    assert list(first.genes) == list(second.genes)
    np.testing.assert_array_equal(values(first), values(second))


def test_real_files_give_their_labels(formats):
    liver = read(formats / "cellxgene_real_liver_bcells/liver_b_cells.h5ad")
    assert liver.ontology_ids("author_cell_type") == {"Mature B cells": "CL:0000785", "Plasma cells": "CL:0000786"}
    old = read(formats / "h5ad_pre0.7_pbmc68k/adata.h5ad").labels("bulk_labels")
    assert list(old) == list(read(formats / "zarr_zip_pbmc68k").labels("bulk_labels"))
    assert old[0] == "CD14+ Monocyte"
    assert read(formats / "loom_v2_enge").labels("CellType")[0] == "alpha"
    folder = formats / "r_write_table_csv_gz"
    lines = read(folder / "sc_dropseq.count.csv.gz", annotations=folder / "sc_dropseq.metadata.csv.gz")
    assert list(lines.labels("cell_line")[:2]) == ["H1975", "HCC827"]


@pytest.mark.parametrize("name", ["adata.h5ad", "adata.zarr.zip"])
def test_anndata_07(formats, name):
    data = read(formats / "anndata_0.7.8" / name, layer="X")
    assert data.shape == (30, 20)
    assert all(label.isalpha() for label in data.labels("obs_cat"))


def test_real_files_without_one_rna_matrix(formats):
    with pytest.raises(ReadError, match="no RNA features, only 10 peak"):
        read(formats / "atac_peaks_h5/10k_pbmc_ATACv2_f_bc_ex.h5")
    genomes = formats / "cellranger_v2layout_h5/multiple_genomes.h5"
    with pytest.raises(ReadError, match=r"--genome.*another_genome, hg19_chr21"):
        read(genomes)
    assert read(genomes, genome="hg19_chr21").genes[0] == "DSCAM"
    assert read(formats / "cellranger_v3_mtx_antibody").origin["dropped"] == {"antibody": 17}


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.parametrize("further_columns", [0, 60])  # zarr keeps only short lists of names in an attribute
def test_any_text_names_a_column_or_a_layer_in_the_newest_anndata(small, tmp_path, suffix, further_columns):
    small.obs["type/state"] = pd.array(["alpha/rest", None, "beta"] * 4, "string")
    small.obs = small.obs.assign(**{f"{number:080}": number for number in range(further_columns)})
    small.obs.index.name = "barcode"
    small.layers["spliced/counts"], small.layers["keys"] = small.X * 2, small.X * 3
    small.raw = small
    path = tmp_path / f"data.{suffix}"
    getattr(small, f"write_{suffix}")(path, compat="0.14", convert_strings_to_categoricals=False)

    data = read(path)
    assert (list(data.cells), data.columns) == (list(small.obs_names), list(small.obs.columns))
    assert list(data.gene_list.ids) == list(small.var["gene_ids"])
    assert list(data.labels("type/state").codes) == [0, -1, 1] * 4
    for layer, factor in {"X": 1, "raw": 1, "spliced/counts": 2, "keys": 3}.items():
        np.testing.assert_array_equal(values(read(path, layer=layer)), factor * small.X.toarray())


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_gives_the_same_scores(form, islet_basis, islet_query, tmp_path):
    scores = islet_basis.score(WRITERS[form](islet_query, tmp_path)).scores
    assert list(scores.index) == list(islet_query.obs_names)
    np.testing.assert_allclose(scores, islet_basis.score(islet_query).scores, rtol=0, atol=1e-6)


@pytest.mark.parametrize("form", WRITERS)
def test_a_file_reads_without_its_name_and_in_another_process(form, small, tmp_path):
    """As the service gets it: the files that it needs, packed if there are several, stored under a digest."""
    root, files = source_files(path := WRITERS[form](small, tmp_path))
    stored = tmp_path / "0123abcd"
    if files == [path]:
        shutil.copy(path, stored)
    else:
        with tarfile.open(stored, "w") as archive:
            for file in files:
                archive.add(file, file.relative_to(root))
    sent = pickle.dumps(read(stored))
    assert len(sent) < 1000
    scale = 8 if form == "csv from Excel" else 1
    np.testing.assert_array_equal(values(pickle.loads(sent)) * scale, small.X.toarray())


@pytest.mark.parametrize("form", ["h5ad", "h5ad csc gzip", "10x h5", "loom", "10x tar.gz", "10x zip", "csv.gz long"])
def test_a_truncated_file_is_refused_by_name(form, small, tmp_path):
    path = WRITERS[form](small, tmp_path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ReadError, match=rf"{path.name}.*truncated"):
        values(read(path))


def test_a_python_built_without_a_codec_names_it(small, tmp_path, monkeypatch):
    path = WRITERS["h5ad.gz"](small, tmp_path)
    monkeypatch.setitem(sys.modules, "compression.gzip", None)
    with pytest.raises(ReadError, match=r"gzip, which this Python was built without\. Unpack it"):
        read(path)


@pytest.mark.parametrize("form", ["h5ad", "h5ad csc gzip", "10x h5", "loom", "10x tar.gz", "csv wide"])
def test_another_machine_reads_the_original_of_a_local_copy(form, small, tmp_path):
    path = WRITERS[form](small, tmp_path)
    sent = pickle.dumps(read(LocalCopy(path, partial(io.BytesIO, path.read_bytes()))))
    path.unlink()
    script = "import pickle, sys; data = pickle.load(sys.stdin.buffer); print(data.rows(2, 9).values.sum())"
    assert float(subprocess.check_output([sys.executable, "-c", script], input=sent)) == small.X[2:9].sum()


def test_a_matrix_market_file_that_ends_early_is_refused(small, tmp_path):
    matrix = WRITERS["10x mtx v2"](small, tmp_path) / "matrix.mtx"
    matrix.write_text("".join(matrix.read_text().splitlines(keepends=True)[:-5]))
    with pytest.raises(ReadError, match="truncated"):
        values(read(matrix))


@pytest.mark.parametrize("form", ["h5ad csc", "h5ad dense gzip", "10x mtx", "csv wide", "csv.gz long"])
def test_matrices_too_large_for_memory_go_through_disk(form, small, tmp_path, monkeypatch):
    for name, size in {"RUN_ENTRIES": 15, "MEMORY_ENTRIES": 30, "_BLOCK_ENTRIES": 10}.items():
        monkeypatch.setattr(regroup, name, size)
    data = read(WRITERS[form](small, tmp_path))
    with ThreadPoolExecutor(4) as pool:
        cells = list(pool.map(lambda cell: data.rows(cell, cell + 1).to_csr().toarray()[0], range(12)))
    np.testing.assert_array_equal(cells, small.X.toarray())
    np.testing.assert_array_equal(values(data), small.X.toarray())


@given(
    chunks=st.tuples(st.integers(1, 9), st.integers(1, 7)),
    dtype=st.sampled_from(["<f4", ">f8", "<i2", "u1"]),
    shuffle=st.booleans(),
    rows=st.slices(9).filter(lambda part: part.step in (None, 1) and len(range(9)[part]) > 0),
)
def test_direct_chunks_equal_h5py(tmp_path_factory, chunks, dtype, shuffle, rows):
    with h5py.File(tmp_path_factory.mktemp("h5") / "a.h5", "w") as file:
        stored = file.create_dataset(
            "a", (9, 7), dtype, chunks=chunks, compression="gzip", shuffle=shuffle, fillvalue=3
        )
        stored[:5] = np.arange(35).reshape(5, 7)
        file.flush()
        np.testing.assert_array_equal(Hdf5Array(stored)[rows, 1:6], stored[rows, 1:6])


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_indices_out_of_range_are_refused(small, tmp_path, layout):
    path = WRITERS["h5ad" if layout == "csr" else "h5ad csc"](small, tmp_path)
    with h5py.File(path, "a") as file:
        file["X/indices"][3] = 10**6
    with pytest.raises(ReadError, match="out of range"):
        values(read(path))


def test_cell_ranger_outs_gives_the_filtered_matrix(small, tmp_path):
    mtx()(small, tmp_path).rename(tmp_path / "raw_feature_bc_matrix")
    mtx()(small[:5], tmp_path).rename(tmp_path / "filtered_feature_bc_matrix")
    h5 = WRITERS["10x h5"](small[:5].copy(), tmp_path)
    for other in ("possorted_genome_bam.bam", "molecule_info.h5", "metrics_summary.csv"):
        (tmp_path / other).write_text("other")
    assert read(tmp_path).shape[0] == 5
    assert source_files(tmp_path) == (tmp_path, [h5])


def test_a_geo_folder_of_several_samples(small, tmp_path):
    for sample, cells in {"GSM1_a": small[:4], "GSM2_b": small[4:]}.items():
        folder = mtx(tuple(f"{sample}_{n}.gz" for n in ("matrix.mtx", "features.tsv", "barcodes.tsv")))(cells, tmp_path)
    with pytest.raises(ReadError, match=r"2 data sets.*GSM1_a_matrix"):
        read(folder)
    assert list(read(folder / "GSM2_b_matrix.mtx.gz").cells) == list(small.obs_names[4:])
    (folder / "GSM2_b_barcodes.tsv.gz").unlink()
    with pytest.raises(ReadError, match="needs its barcodes"):
        read(folder / "GSM2_b_matrix.mtx.gz")


def test_name_files_with_headers_and_cells_in_rows(small, tmp_path):
    from scipy.io import mmwrite

    mmwrite(tmp_path / "count_matrix.mtx", small.X)
    small.obs.to_csv(tmp_path / "cell_metadata.csv", index_label="bc_wells")
    small.var.reset_index(names="gene_name").iloc[:, ::-1].to_csv(tmp_path / "all_genes.csv", index=False)
    data = read(tmp_path)
    np.testing.assert_array_equal(values(data), small.X.toarray())
    assert list(data.gene_list.symbols) == list(small.var_names)
    assert list(data.labels("cell_type")) == list(small.obs["cell_type"])


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"X\n\0\0\0\3\0\4\3\1", "Seurat.*write_h5ad"),
        (b"PK\3\4" + bytes(26) + b"[Content_Types].xml", "Excel.*CSV"),
        (b"<!DOCTYPE html><html>", "web page"),
        (bytes(range(256)), "not text"),
        (b"", "empty"),
    ],
)
def test_other_files_get_advice(tmp_path, content, advice):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ReadError, match=advice):
        read(tmp_path / "file")


def test_a_missing_file_and_a_bare_array(tmp_path):
    with pytest.raises(ReadError, match="no such file"):
        read(tmp_path / "absent.h5ad")
    with pytest.raises(InputError, match="gene names"):
        read(np.ones((3, 3)))


def test_a_file_can_be_saved_over_while_open_and_is_then_not_misread(small, tmp_path):
    data = read(path := WRITERS["h5ad"](small, tmp_path))
    small[::-1].copy().write_h5ad(path, compression="gzip")
    with pytest.raises(ReadError, match="changed since"):
        data.rows(0, 1)
    np.testing.assert_array_equal(values(read(path)), small.X.toarray()[::-1])


@pytest.mark.parametrize("layout", ["contiguous", "interleaved chunks", "a chunk never written", "user block"])
def test_long_slices_of_a_plain_vector_equal_h5pys(layout, tmp_path):
    rng, size = np.random.default_rng(0), 400_000
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=512 * (layout == "user block"), rdcc_nbytes=0) as file:
        chunks = None if layout == "contiguous" else (7_001,)
        ours, other = (file.create_dataset(name, (size,), ">f4", chunks=chunks, fillvalue=3) for name in "ab")
        for start in rng.permutation(np.arange(0, size, 21_003))[layout == "a chunk never written" :]:
            ours[start : start + 21_003] = other[start : start + 21_003] = rng.random(min(21_003, size - start))
    stored = open_hdf5(tmp_path / "a.h5")["a"]
    for start, stop in [(0, size), (7_001, 70_010), *np.sort(rng.integers(size, size=(20, 2)))]:
        np.testing.assert_array_equal(Hdf5Array(stored)[start:stop], stored[start:stop])


@pytest.mark.parametrize("writer", WRITERS)
def test_some_cells_ids_can_be_read_alone(small, tmp_path, writer):
    data = read(WRITERS[writer](small, tmp_path))
    assert [*data.cell_ids(0, 5), *data.cell_ids(5, 12)] == list(small.obs_names)
    if writer in ("h5ad", "zarr 3"):
        assert "cells" not in vars(data)


@pytest.mark.parametrize("count", [11, 13])
def test_too_few_or_many_ids_are_refused_when_read_in_parts(small, tmp_path, count):
    with h5py.File(path := WRITERS["h5ad"](small, tmp_path), "a") as file:
        del file["obs/_index"]
        file["obs/_index"] = [f"cell {number}" for number in range(count)]
    with pytest.raises(ReadError, match=f"{count} cell ids"):
        read(path).cell_ids(5, 12)


def test_objects_in_memory(small, tmp_path):
    dense, frame = small.X.toarray(), dense_frame(small)
    backed = anndata.read_h5ad(WRITERS["h5ad csc"](small, tmp_path), backed="r")
    sources = [
        small[:, :],
        backed,
        tmp_path / "data.h5ad",
        anndata.AnnData(sparse.csc_array(dense), var=small.var),
        anndata.AnnData(np.asfortranarray(dense), var=small.var),
        frame.T,
        frame,
        small.to_df(),
        small.to_df().assign(INS=dense[:, 0], cell_type=small.obs["cell_type"]),
        pd.DataFrame.sparse.from_spmatrix(small.X, columns=small.var_names),
        frame.astype("Int64"),
        frame.astype(pd.SparseDtype("float32", 0)),
        frame.assign(cell_type=small.obs["cell_type"]),
        frame.T.reset_index(names="gene"),
    ]
    for source in sources:
        data = read(source)
        assert list(data.genes) == list(small.var_names)
        np.testing.assert_array_equal(values(data), dense)
    np.testing.assert_array_equal(values(pickle.loads(pickle.dumps(read(sources[3])))), dense)
    backed.file.close()
    assert np.shares_memory(read(small).rows(0, 12).values, small.X.data)


def test_reading_h5ad_with_a_known_gene_list_loads_no_heavy_library_and_no_table(small, tmp_path):
    script = """
import sys
from sctop_core.genes import GeneList, match_genes, tables
from sctop_core.readers import read
data = read(sys.argv[1])
data.rows(0, 2)
match_genes(data.gene_list, GeneList.from_json(data.gene_list.to_json() | {"species": "human"}))
print(tables._text.cache_info().currsize, *{"anndata", "scipy", "numba", "zarr"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script, WRITERS["h5ad"](small, tmp_path)]).strip() == b"0"
