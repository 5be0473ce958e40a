import json

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from sctop_core.errors import ReadError
from sctop_core.readers import inspect, read, regroup
from tests.core.readers.writers import WRITERS, dense_frame, values


def normalised(counts, total=1e4):
    return counts / counts.sum(axis=1, keepdims=True) * total


def scaled(counts):
    return (counts - counts.mean(axis=0)) / counts.std(axis=0)


def with_genes(counts, names, **columns):
    adata = anndata.AnnData(np.asarray(counts, np.float32), var=pd.DataFrame(columns, map(str, range(len(names)))))
    adata.var_names = names
    return adata


@pytest.fixture(params=["memory", "file"])
def opened(request, tmp_path):
    def open_it(adata, **options):
        if request.param == "file":
            adata.write_h5ad(tmp_path / "a.h5ad")
        return read(adata if request.param == "memory" else tmp_path / "a.h5ad", **options)

    return open_it


def test_counts_win_among_equals_and_the_fullest_gene_list_wins_over_counts(small, opened):
    counts = small.X.toarray()
    small.X = np.log1p(normalised(counts))
    small.layers.update({"spliced": counts, "blank": np.zeros_like(counts), "umi": counts})
    assert opened(small).origin["matrix"] == "umi"
    small.raw = small
    data = opened(small[:, :5].copy())
    assert (data.origin["matrix"], data.origin["kind"], data.shape[1]) == ("raw", "log", 8)
    assert "'raw'" in data.origin["notes"][0]


def test_scaled_and_spliced_values_are_never_taken_unasked(small, opened):
    counts = small.X.toarray()
    small.X, small.layers["spliced"] = scaled(counts), counts
    with pytest.raises(ReadError, match=r"X has negative.*--layer.*spliced"):
        opened(small)
    np.testing.assert_array_equal(values(opened(small, layer="spliced")), counts)
    small.layers["counts"] = counts
    with pytest.raises(ReadError, match="use --layer counts"):
        opened(small, layer="X")
    with pytest.raises(ReadError, match=r"no matrix 'count'.*X, .*counts"):
        opened(small, layer="count")


def test_scaling_without_centring_is_refused_too(small, opened):
    counts = small.X.toarray()
    small.var["std"] = counts.std(axis=0)
    small.X = counts / counts.std(axis=0)
    with pytest.raises(ReadError, match="scaled"):
        opened(small)


def test_a_layer_named_raw_does_not_hide_raw(small, opened):
    small.layers["raw"] = small.X * 2
    small.raw = small
    assert [opened(small, layer=name).rows(0, 12).values.sum() / small.X.sum() for name in ("raw", "layers/raw")] == [
        1,
        2,
    ]


def test_first_genes_that_are_empty_do_not_pass_logs_off_as_counts(islet_query, tmp_path, monkeypatch):
    monkeypatch.setattr(regroup, "_SAMPLE_ENTRIES", 100)
    frame = np.log1p(dense_frame(islet_query).T)
    frame.iloc[:5] = 0
    frame.to_csv(tmp_path / "a.csv")
    assert read(tmp_path / "a.csv").origin["kind"] == "log"


def test_raw_borrows_the_feature_types_of_var(small, opened):
    small.raw = small
    small.var["feature_types"] = ["Gene Expression"] * 7 + ["Antibody Capture"]
    assert opened(small, layer="raw.X").origin["dropped"] == {"antibody": 1}


@pytest.mark.parametrize(
    ("kind", "transform", "linear"),
    [
        ("counts", lambda x: x, lambda x: x),
        ("normalised", lambda x: x, normalised),
        ("normalised", lambda x: x, lambda x: normalised(x, 1)),
        ("log", np.log1p, normalised),
        ("log", np.log1p, lambda x: x),
        ("log", lambda x: np.log2(x + 1), normalised),
        ("log", lambda x: np.log10(x + 1), lambda x: normalised(x, 1e6)),
    ],
)
@pytest.mark.parametrize("layout", ["h5ad", "h5ad csc"])
def test_real_values_show_their_scale_and_log_base(islet_query, tmp_path, layout, kind, transform, linear):
    adata = islet_query.copy()
    expected = linear(adata.X.toarray().astype(np.float64))
    adata.X = type(adata.X)(transform(expected).astype(np.float32))
    data = read(WRITERS[layout](adata, tmp_path))
    assert data.origin["kind"] == kind
    np.testing.assert_allclose(data.linear(data.rows(0, adata.n_obs)).to_csr().toarray(), expected, rtol=1e-5)


@pytest.mark.parametrize("transform", [lambda x: x, normalised, lambda x: np.log1p(normalised(x))])
def test_rows_of_one_gene_rank_as_their_summed_counts(transform):
    counts = np.random.default_rng(0).poisson(1.2, (40, 60)).astype(np.float64)
    names = [f"gene_{n}" for n in range(57)] + ["gene_3", "gene_3-1", "gene_9.1"]
    data = read(with_genes(transform(counts), names))
    counts[:, 3] += counts[:, 57] + counts[:, 58]
    counts[:, 9] += counts[:, 59]
    assert list(data.genes) == names[:57]
    np.testing.assert_array_equal(rankdata(values(data), axis=1), rankdata(counts[:, :57], axis=1))


def test_rows_with_different_ids_stay_apart():
    ids = ["ENSG00000284770", "ENSG00000285053", "ENSG00000284770.2"]
    data = read(with_genes([[1, 2, 4]], ["TBCE", "TBCE", "TBCE-1"], gene_ids=ids))
    assert list(data.genes) == ["TBCE", "TBCE_ENSG00000285053"]
    assert values(data).tolist() == [[5, 2]]


def test_features_that_are_not_rna_are_dropped_and_counted():
    genes = ["ERCC1", "CD3E", "ADTRP", "BLANK", "ERCC6L2", "RP11-34P13.3", "1-Mar"]
    others = ["ERCC-00002", "CD3_TotalSeqB", "ADT_CD4", "chr1:100-900", "chrX-1000-2000", "__no_feature", "BLANK_0006"]
    typed = ["CD19", "KRAS-sg1"]
    types = ["protein_coding"] * 14 + ["Antibody Capture", "CRISPR Guide Capture"]
    data = read(with_genes([range(16)], genes + others + typed, feature_type=types))
    assert list(data.genes) == genes
    assert values(data).tolist() == [list(range(7))]
    assert data.origin["dropped"] == {"spike-in": 1, "antibody": 3, "peak": 2, "summary": 1, "control": 1, "guide": 1}
    assert "3 antibody" in data.origin["notes"][0]


def test_two_genomes_need_a_choice():
    names = ["GRCh38_INS", "GRCh38_GCG", "GRCh38_SST", "mm10___Ins1", "mm10___Gcg", "mm10___Sst"]
    mixed = with_genes([range(6)], names)
    with pytest.raises(ReadError, match=r"--genome.*GRCh38, mm10"):
        read(mixed)
    mouse = read(mixed, genome="mm10")
    assert (list(mouse.gene_list.symbols), values(mouse).tolist()) == (["Ins1", "Gcg", "Sst"], [[3, 4, 5]])


def test_other_prefixes_are_part_of_the_name():
    names = [f"{module}_m{n}" for module in ("alpha", "beta") for n in range(5)]
    assert list(read(with_genes([range(10)], names)).gene_list.symbols) == names


def test_inspect_finds_matrices_genes_labels_and_donors(shared_data):
    seen = inspect(shared_data / "formats/cellxgene_real_liver_bcells/liver_b_cells.h5ad")
    assert json.loads(json.dumps(seen, allow_nan=False)) == seen
    assert [seen[key] for key in ("cells", "genes", "gene_ids", "species")] == [146, 33387, "ensembl", "human"]
    assert [(m["name"], m["kind"], m["used"]) for m in seen["matrices"]] == [
        ("X", "log", False),
        ("raw", "counts", True),
    ]
    assert (seen["label_columns"][0], seen["donor_columns"][0]) == ("author_cell_type", "donor_id")
    sizes = next(column["sizes"] for column in seen["columns"] if column["name"] == "author_cell_type")
    assert (set(sizes), sum(sizes.values())) == ({"Mature B cells", "Plasma cells"}, 146)


def test_inspect_describes_a_file_that_read_refuses(small):
    usable = inspect(small)
    small.X = scaled(small.X.toarray())
    seen = inspect(small)
    assert set(seen) == set(usable)
    assert (seen["matrices"][0]["kind"], seen["cells"]) == ("scaled", 12)
    assert "negative" in seen["problem"]
