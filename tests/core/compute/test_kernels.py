import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from sctop_core.compute.kernels.draw import draw
from sctop_core.compute.kernels.entries import GeneMap
from sctop_core.compute.kernels.multiply import GeneTable
from sctop_core.compute.kernels.pick import times_picked_row
from sctop_core.compute.kernels.rank import rank
from sctop_core.compute.kernels.thin import thin
from sctop_core.compute.rows import Rows
from sctop_core.errors import ReadError
from tests.core.naive import z_scores

VALUES = {
    "counts": lambda rng, shape: rng.geometric(0.5, shape),
    "deep counts": lambda rng, shape: np.ceil(rng.lognormal(3, 3, shape)),
    "counts around the size of the table": lambda rng, shape: rng.integers(1, 4090 + rng.integers(12), shape),
    "whole in some cells": lambda rng, shape: rng.geometric(0.2, shape) / rng.integers(1, 3, (shape[0], 1)),
    "beyond float32": lambda rng, shape: 2**24 + rng.integers(0, 4, shape),
    "log": lambda rng, shape: np.log1p(rng.geometric(0.3, shape) * 1.37).astype(np.float32),
    "some whole": lambda rng, shape: rng.integers(1, 9, shape) / 2,
    "distinct": lambda rng, shape: rng.lognormal(0, 8, shape).astype(np.float32),
    "nearly tied": lambda rng, shape: 1 + rng.integers(0, 200, shape) * 1e-13,
}


@st.composite
def matrices(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = (draw(st.integers(1, 6)), draw(st.sampled_from([1, 2, 17, 300, 3000])))
    density = rng.choice([0, 0.01, 0.3, 1], (shape[0], 1))
    return VALUES[draw(st.sampled_from(list(VALUES)))](rng, shape) * (rng.random(shape) < density)


@given(matrices())
def test_ranks_equal_the_dense_formula(matrix):
    ranked, z = rank(Rows.from_dense(matrix)), z_scores(matrix)
    np.testing.assert_allclose(ranked.dense(), z, atol=1e-6)
    np.testing.assert_allclose(ranked.square, (z**2).sum(axis=1), atol=1e-8)
    np.testing.assert_allclose(ranked.total, matrix.sum(axis=1, dtype=float))
    np.testing.assert_array_equal(ranked.detected, (matrix > 0).sum(axis=1))


@given(st.integers(0, 2**32), st.booleans())
def test_stored_zeros_order_and_repeats_change_nothing(seed, repeats):
    rng = np.random.default_rng(seed)
    indices = np.concatenate([rng.choice(60, 40, replace=repeats) for _ in range(5)])
    values = rng.choice([0.0, -0.0, 1, 1, 2, 7], len(indices))
    untidy = sparse.csr_matrix((values, indices, np.arange(6) * 40), shape=(5, 60))
    before = untidy.data.copy(), untidy.indices.copy()
    np.testing.assert_allclose(rank(Rows.from_csr(untidy)).dense(), z_scores(untidy), atol=1e-6)
    np.testing.assert_array_equal((untidy.data, untidy.indices), before)


@given(matrices(), st.sampled_from([1, 16, 17, 50, 101, 128, 129, 300]))
def test_the_product_equals_the_dense_one(matrix, width):
    rng = np.random.default_rng(width)
    genes = rng.permutation(matrix.shape[1])[: 1 + matrix.shape[1] // 2]
    weights, ranked = rng.normal(size=(len(genes), width)), rank(Rows.from_dense(matrix))
    cells = rng.permutation(len(matrix))
    product = GeneTable.of(weights, genes, matrix.shape[1]).times_entries(ranked, ranked.z_above_zero, cells)
    above_zero = ranked.dense() - ranked.z_of_zero[:, None]
    np.testing.assert_allclose(product, above_zero[cells][:, genes] @ weights, atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("value", "words"), [(-1, "negative"), (np.nan, "NaN"), (np.inf, "infinite")])
def test_values_without_a_rank_are_refused(value, words, dtype):
    with pytest.raises(ReadError, match=words):
        rank(Rows.from_dense(np.array([[1, 2, 0], [3, value, 1]], dtype)))


@pytest.mark.parametrize("indices", [[0, 1, 5], [5, 1, 0], [-1, 0, 1], [0, 1, -7], [0, 1, 2**32 + 2]])
def test_indices_out_of_range_are_refused(indices):
    narrowest = np.int32 if max(indices) < 2**31 else np.int64
    with pytest.raises(ReadError, match="out of range"):
        rank(Rows.of(np.array([0, 3]), np.array(indices, narrowest), np.ones(3), 5))


@pytest.mark.parametrize("indptr", [[0, 2, 1, 3], [1, 3], [0, 9], []])
def test_broken_row_pointers_are_refused(indptr):
    with pytest.raises(ReadError, match="row pointers"):
        Rows.of(np.array(indptr, int), np.arange(3), np.ones(3), 5)


def test_draws_are_multinomial():
    values = np.random.default_rng(0).lognormal(0, 1, 500)
    counts, expected = draw(values, 20_000, 20, 0), 20_000 * values / values.sum()
    assert (counts.sum(axis=1) == 20_000).all()
    chi_square_per_gene = ((counts - expected) ** 2 / expected).sum() / (20 * 499)
    assert chi_square_per_gene == pytest.approx(1, abs=0.06)


@given(matrices(), st.integers(0, 2**32))
def test_picked_rows_equal_the_dense_product(matrix, seed):
    rng, ranked = np.random.default_rng(seed), rank(Rows.from_dense(matrix))
    table, cells = rng.normal(size=(3, matrix.shape[1])).astype(np.float32), rng.permutation(len(matrix))
    picks = rng.integers(-1, 3, len(cells))
    expected = ((ranked.dense() - ranked.z_of_zero[:, None])[cells] * table[picks]).sum(axis=1)
    found = times_picked_row(table, ranked, cells, picks)
    np.testing.assert_allclose(found, np.where(picks < 0, np.nan, expected), atol=2e-3)


@given(matrices(), st.integers(0, 2**32))
def test_mapped_genes_are_the_sums_of_their_columns(matrix, seed):
    targets = np.random.default_rng(seed).integers(-1, 30, matrix.shape[1])
    mapped = GeneMap.of(targets, 30)(Rows.from_dense(matrix)).to_csr()
    np.testing.assert_allclose(mapped.toarray(), matrix.astype(float) @ (targets[:, None] == np.arange(30)), rtol=1e-5)
    assert mapped.nnz == np.count_nonzero(mapped.toarray())


@given(st.integers(0, 2**32), st.sampled_from([None, 2, np.e, 10]))
def test_normalised_values_that_meet_rank_as_their_counts_would(seed, base):
    rng = np.random.default_rng(seed)
    counts, targets = rng.poisson(1.5, (5, 400)), np.append(np.arange(370), rng.integers(-1, 20, 30))
    counts[:, 100:140] = np.arange(40)  # every sum has another gene to tie with
    values = counts * rng.uniform(0.1, 9, (5, 1))
    values = (np.log1p(values) / np.log(base) if base else values).astype(np.float32)
    mapped = GeneMap.of(targets, 370, base, exact=False)(Rows.from_dense(values))
    np.testing.assert_allclose(rank(mapped).dense(), z_scores(counts @ (targets[:, None] == np.arange(370))), atol=1e-6)


@pytest.mark.parametrize("pair", [(-1, 2), (2, -1), (np.nan, 1), (1, np.inf)])
def test_a_sum_hides_no_value_without_a_rank(pair):
    with pytest.raises(ReadError, match=r"negative|NaN|infinite"):
        rank(GeneMap.of(np.array([0, 0, 1]), 2, exact=False)(Rows.from_dense(np.array([[*pair, 1.0]]))))


def test_thinning_is_binomial_and_the_same_for_normalised_values():
    counts, seeds = np.tile([1, 2, 0, 5, 20], (20_000, 1)), np.random.default_rng(0).integers(2**63, size=20_000)
    kept = thin(Rows.from_dense(counts), 0.2, seeds.astype(np.uint64)).to_csr().toarray()
    np.testing.assert_allclose(kept.mean(axis=0), 0.2 * counts[0], rtol=0.04)
    np.testing.assert_allclose(np.cov(kept.T), np.diag(0.16 * counts[0]), rtol=0.04, atol=0.04)
    normalised = thin(Rows.from_dense(counts[:100] * 3.7), 0.2, seeds[:100].astype(np.uint64))
    np.testing.assert_array_equal(normalised.to_csr().toarray(), kept[:100])


def test_thinning_brings_read_counts_down_to_the_depth_of_umis():
    reads = np.append(1, np.full(999, 5000))[None]
    assert thin(Rows.from_dense(reads), 0.2, np.ones(1, np.uint64)).values.sum() == pytest.approx(2000, rel=0.1)
