import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from sctop_core.compute.rows import Rows
from sctop_core.errors import LimitError, ReadError, SctopError
from sctop_core.readers import read
from sctop_core.readers.queries import encode_block, encode_head, query_from_lists, read_query, write_query


def cells(values, **columns):
    values = np.asarray(values)
    obs = pd.DataFrame(columns, index=[f"cell {row}" for row in range(len(values))])
    var = pd.DataFrame(index=[f"g{gene}" for gene in range(values.shape[1])])
    return read(anndata.AnnData(sparse.csr_array(values), obs=obs, var=var))


def encoded(data, entries=10**6):
    blocks = [piece for start, stop in data.chunks(entries) for piece in encode_block(data.stored_rows(start, stop))]
    return b"".join([*encode_head(data, slice(None), data.columns, {}), *blocks])


def dense(data, start=0, stop=None):
    return data.rows(start, data.shape[0] if stop is None else stop).to_csr().toarray()


@given(
    seed=st.integers(0, 10**6),
    largest=st.sampled_from([1, 2**16 - 1, 2**16, 0.1, 2.0**24 + 1, 1e300]),
    entries=st.integers(1, 300),
)
def test_any_rows_of_any_blocks_arrive_exactly(seed, largest, entries):
    rng = np.random.default_rng(seed)
    values = rng.poisson(0.5, (20, 15)).astype(float) * rng.integers(0, 2, (20, 1))
    values[rng.integers(20), 3] = largest
    start, stop = sorted(rng.integers(0, 21, 2))

    arrived = read_query(encoded(cells(values), entries))

    np.testing.assert_array_equal(dense(arrived, start, stop), values[start:stop])


def test_counts_travel_in_four_bytes_an_entry():
    rows = Rows.from_dense(np.ones((100, 1000), np.float32))
    assert sum(map(len, encode_block(rows))) < 4.1 * 100_000


def test_a_bad_index_is_not_narrowed_into_range():
    with pytest.raises(ReadError, match="out of range"):
        encode_block(Rows.of(np.array([0, 1]), np.array([2**16 + 1], np.int32), np.ones(1), 10))


def test_a_saved_query_reads_as_its_source_did(tmp_path):
    counts = np.random.default_rng(0).poisson(2, (4, 200))
    sent = cells(
        np.log2(1 + 1e4 * counts / counts.sum(axis=1, keepdims=True)),
        cluster=pd.Categorical([10, 2, 2, None], [10, 2]),
        donor=["=a", None, "é", "=a"],
        depth=[0.5, np.nan, 2, 3],
    )
    write_query(sent, sent.columns, tmp_path / "query")

    arrived = read(tmp_path / "query")

    assert (arrived.origin, arrived.scale, arrived.gene_list) == (sent.origin, sent.scale, sent.gene_list)
    assert arrived.scale.base == 2
    assert list(arrived.cells) == list(sent.cells)
    for name in sent.columns:
        assert arrived.labels(name).equals(sent.labels(name))
    np.testing.assert_array_equal(dense(pickle.loads(pickle.dumps(arrived))), dense(sent))


def test_repeated_and_dropped_features_are_resolved_on_arrival():
    logs = np.log1p(np.array([[1, 5, 2, 3, 1], [0, 9, 4, 1, 2]]) * 1.7)
    sent = read(pd.DataFrame(logs, ["x", "y"], ["INS", "ADT_CD3", "INS-1", "GCG", "SST"]))
    arrived = read_query(encoded(sent))

    assert list(arrived.genes) == ["INS", "GCG", "SST"]
    np.testing.assert_allclose(dense(arrived), np.log1p(np.array([[3, 3, 1], [4, 1, 2]]) * 1.7))
    targets = sent.features.targets.tobytes()
    for wrong in ([0, -1, 0, 1, 3], [0, -2, 0, 1, 2], [0, -1, 0, 1, 1]):
        with pytest.raises(ReadError, match="targets"):
            read_query(encoded(sent).replace(targets, np.array(wrong, np.int32).tobytes()))


@given(st.data())
def test_damaged_bytes_are_refused_or_read_but_never_crash(drawn):
    content = bytearray(encoded(cells(np.eye(3), kind=["a", "b", "a"]), 20))
    at = drawn.draw(st.integers(0, len(content) - 1))
    content[at : at + drawn.draw(st.sampled_from([1, 8, len(content)]))] = drawn.draw(st.binary(max_size=1))
    try:
        arrived = read_query(bytes(content))
        assert dense(arrived).shape == (len(arrived.cells), 3)
    except SctopError:
        pass


def test_too_many_cells_are_refused():
    with pytest.raises(LimitError, match="limit is 2"):
        read_query(encoded(cells(np.eye(3)), 16), max_cells=2)


def test_a_cut_query_is_refused():
    with pytest.raises(ReadError, match="cut short"):
        read_query(encoded(cells(np.eye(3)))[:-8])


def test_dense_and_sparse_lists_give_the_same_cells():
    genes = ["a", "b", "c"]
    from_dense = query_from_lists(genes, [[0, 2, 1], [0, 0, 0]], None, None, {})
    from_sparse = query_from_lists(genes, [[1, 2], []], [[2, 1], []], ["x", "y"], {"kind": ["p", None]})

    np.testing.assert_array_equal(dense(from_dense), dense(from_sparse))
    assert (list(from_dense.cells), list(from_sparse.cells)) == (["0", "1"], ["x", "y"])
