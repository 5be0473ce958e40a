"""An uploaded file may neither reach another path nor swell without bound. All paths here are the test's own."""

import gc
import gzip
import io
import tarfile
import tempfile
import zipfile

import h5py
import numpy as np
import pytest

from sctop_core.checks import limits
from sctop_core.errors import LimitError, ReadError
from sctop_core.exchange import read_basis
from sctop_core.readers import inspect, read
from tests.core.readers.writers import WRITERS


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@pytest.mark.parametrize("way", ["link", "soft link to a link", "storage", "virtual"])
@pytest.mark.parametrize("reader", [read, inspect, read_basis])
def test_hdf5_cannot_reach_another_file(small, tmp_path, way, reader):
    path, other = WRITERS["h5ad dense"](small, tmp_path), str(tmp_path / "other.h5")
    with h5py.File(other, "w") as file:
        file["X"] = np.ones(small.shape)
    with h5py.File(path, "a") as file:
        del file["X"]
        if way == "link":
            file["X"] = h5py.ExternalLink(other, "X")
        elif way == "soft link to a link":
            file["uns/door"], file["X"] = h5py.ExternalLink(other, "/"), h5py.SoftLink("/uns/door/X")
        elif way == "storage":
            file.create_dataset("X", small.shape, "u1", external=[(other, 0, h5py.h5f.UNLIMITED)])
        else:
            layout = h5py.VirtualLayout(small.shape, "f8")
            layout[:] = h5py.VirtualSource(other, "X", small.shape)
            file.create_virtual_dataset("X", layout)
    with pytest.raises(ReadError, match="in another file"):
        reader(path)


@pytest.mark.parametrize("kind", ["tar", "zip"])
@pytest.mark.parametrize("name", ["../escaped.csv", "a/../../escaped.csv", "..\\escaped.csv", "{}/escaped.csv"])
def test_an_archive_member_cannot_leave_its_folder(tmp_path, scratch, kind, name):
    name, path = name.format(tmp_path), tmp_path / "upload"
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, "text")
    else:
        with tarfile.open(path, "w") as archive:
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    with pytest.raises(ReadError, match="outside the archive"):
        read(path)
    assert not list(tmp_path.rglob("*escaped.csv"))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
def test_an_archive_cannot_hold_links(small, tmp_path, kind):
    member = tarfile.TarInfo("data.h5ad")
    member.type, member.linkname = kind, str(WRITERS["h5ad"](small, tmp_path))
    with tarfile.open(tmp_path / "upload", "w") as archive:
        archive.addfile(member)
    with pytest.raises(ReadError, match="is a link"):
        read(tmp_path / "upload")


def test_a_zarr_store_cannot_ask_for_pickle(small, tmp_path):
    store = WRITERS["zarr 2"](small, tmp_path)
    for described in store.rglob(".zarray"):
        described.write_text(described.read_text().replace("vlen-utf8", "pickle"))
    with pytest.raises(ReadError, match="pickle"):
        list(read(store).cells)


@pytest.mark.parametrize("kind", ["gzip", "zip", "tar.gz"])
def test_a_file_that_swells_is_refused_before_it_is_unpacked(tmp_path, scratch, monkeypatch, kind):
    monkeypatch.setattr(limits, "SWELLING_GRACE_BYTES", 2**20)
    path, content = tmp_path / "upload", b"\x89HDF\r\n\x1a\n" + bytes(2**24)
    if kind == "gzip":
        path.write_bytes(gzip.compress(content))
    elif kind == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("data.h5ad", content)
    else:
        with tarfile.open(path, "w:gz") as archive:
            member = tarfile.TarInfo("data.h5ad")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    with pytest.raises(LimitError, match="400 times") as refusal:
        read(path)
    assert refusal.value.code == "too-large"
    assert sum(file.stat().st_size for file in scratch.rglob("*.h5ad")) == 0


def test_the_unpacked_size_has_a_limit(small, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(LimitError, match="the limit is 100"):
        read(WRITERS["10x zip"](small, tmp_path))


def test_unpacked_files_last_as_long_as_their_data_set(small, tmp_path, scratch):
    data = read(WRITERS["10x tar.gz"](small, tmp_path), annotations=small.obs)
    gc.collect()
    assert data.rows(0, 12).values.sum() == small.X.sum()
    del data
    gc.collect()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(("shape", "things"), [((10**10, 8), "cells"), ((12, 10**9), "features")])
def test_a_declared_shape_past_the_limits_is_refused_without_reading(small, tmp_path, shape, things):
    path = WRITERS["h5ad dense"](small, tmp_path)
    with h5py.File(path, "a") as file:
        del file["X"]
        file.create_dataset("X", shape, "f4", chunks=(4, 4))
    with pytest.raises(LimitError, match=f"{things}, and the limit"):
        read(path)


def test_too_many_genes_are_refused(tmp_path):
    names = ",".join(f"gene_{n}" for n in range(limits.MAX_GENES + 1))
    (tmp_path / "a.csv").write_text(f"cell,{names}\nc1{',1' * (limits.MAX_GENES + 1)}\n")
    with pytest.raises(LimitError, match="250,001 genes"):
        read(tmp_path / "a.csv")
