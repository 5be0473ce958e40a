import json
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sctop_core
from sctop_core.bundle.formats import RULES_OF_FORMAT
from sctop_core.bundle.manifest import FORMAT_VERSION
from sctop_core.errors import BundleError

STORED = Path(__file__).with_name("stored")


def test_a_saved_basis_is_the_same_basis(basis, query, tmp_path):
    digest = basis.save(tmp_path / "bundle")
    loaded = sctop_core.load(tmp_path / "bundle", f"sha256:{digest}")
    assert loaded.summary() == basis.summary()
    assert loaded.save(tmp_path / "again") == digest
    pd.testing.assert_frame_equal(loaded.score(query).table(), basis.score(query).table(), check_exact=True)


@pytest.mark.parametrize("method", ["mean", "weighted"])
@pytest.mark.parametrize("genes", [80, 55])
@pytest.mark.parametrize("format_version", range(1, FORMAT_VERSION + 1))
def test_a_stored_bundle_of_each_format_gives_its_results(format_version, genes, method):
    """These files stand for versions that users have pinned: add a folder for a new format, and never remake one."""
    folder = STORED / f"format{format_version}"
    query = pd.read_csv(folder / "query.csv", index_col=0).iloc[:, :genes]
    expected = pd.read_csv(folder / "expected.csv", index_col=[0, 1, 2]).sort_index().loc[method, genes]
    found = sctop_core.load(folder / method).score(query, adjusted=format_version > 1, probabilities=format_version > 1)
    found = found.table()[expected.columns]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_index_type=False, atol=1e-4)


def test_one_flipped_byte_in_any_file_is_caught(basis, tmp_path):
    digest = basis.save(tmp_path)
    rng = np.random.default_rng(0)
    for path in list(tmp_path.iterdir()):
        whole = path.read_bytes()
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] ^= 1
        path.write_bytes(damaged)
        with pytest.raises(BundleError, match=f"{path.name} does not match"):
            sctop_core.load(tmp_path, digest)
        path.unlink()
        with pytest.raises(BundleError, match="not a whole bundle"):
            sctop_core.load(tmp_path, digest)
        path.write_bytes(whole)


@pytest.mark.parametrize(
    ("change", "words"), [({"format_version": 99}, "Upgrade"), ({"files": {"../outside": "0" * 64}}, "damaged")]
)
def test_a_foreign_manifest_is_refused(basis, tmp_path, change, words):
    basis.save(tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(BundleError, match=words):
        sctop_core.load(tmp_path)


def test_saving_never_overwrites_another_bundle(basis, query, tmp_path):
    basis.save(tmp_path)
    with pytest.raises(BundleError, match="another bundle"):
        sctop_core.build(query, label="cell_type").save(tmp_path)
    assert sctop_core.load(tmp_path).digest == basis.save(tmp_path)


def test_the_rules_of_a_released_format_never_change():
    """Most of them act only on odd queries, which the stored results above do not reach."""
    rules = astuple(RULES_OF_FORMAT[1])
    assert rules == (50, 2, 0.2, 1e-9, 0.7, 1e-6, 0.5, 2, 20, 0, 500_000, 12, 1 / 3, 1e-6, 1.6, 2, 0.2, 0.5, None)
