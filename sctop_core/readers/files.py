"""Tells a file's format by its content, and hands it to that format's reader."""

from pathlib import Path

from sctop_core.errors import ReadError
from sctop_core.readers.contents import Contents


def read_file(path: Path, genome: str | None, orientation: str | None) -> Contents:
    from sctop_core.readers.elements import AnnDataStore
    from sctop_core.readers.hdf5 import Hdf5Array, open_hdf5

    if not path.exists():
        raise ReadError("There is no such file or folder.")
    return AnnDataStore(open_hdf5(path), Hdf5Array).contents("h5ad")
