"""Opens HDF5 files so that they cannot reach other files, and reads their arrays fast."""

import math
import threading
from bisect import bisect_left
from functools import cached_property, partial
from itertools import pairwise, product
from pathlib import Path
from typing import IO, Any

import deflate
import h5py
import numpy as np

from sctop_core.checks.limits import MAX_BLOCK_BYTES, check_limit
from sctop_core.compute.rows import Array
from sctop_core.errors import ReadError

_GZIP, _SHUFFLE = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE
_PLAIN_READ = 50_000  # elements; fewer are not worth listing the chunks for
_OPENING = threading.Lock()
_stamps: dict[tuple[int, int], tuple[int, int]] = {}


def open_hdf5(source: Path | IO[bytes]) -> Any:
    """The file closes when the last object read from it is dropped. Read its arrays through `Hdf5Array` only."""
    file = _open_path(source) if isinstance(source, Path) else h5py.File(source, "r")
    local = (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT)
    if link := file.id.links.visit(lambda name, info: None if info.type in local else name, info=True):
        raise _points_outside(link.decode(errors="replace"))
    return file


def _open_path(path: Path) -> Any:
    status = path.stat()
    identity, stamp = (status.st_dev, status.st_ino), (status.st_size, status.st_mtime_ns)
    # Under its default driver, HDF5 would keep the user from saving over the file while a result still refers to it.
    open_file = partial(h5py.File, path.absolute(), "r", driver="stdio", locking=False)
    with _OPENING:
        file = open_file()
        if _stamps.setdefault(identity, stamp) != stamp:
            # All handles to one file share a cache, which describes the old content until the last of them closes.
            for handle in h5py.h5f.get_obj_ids(file.id):
                while handle.valid:
                    h5py.h5i.dec_ref(handle)
            file, _stamps[identity] = open_file(), stamp
    return file


def _points_outside(element: str) -> ReadError:
    return ReadError(f"Its element {element} is an external link or storage, in another file. Save it as one file.")


class Hdf5Array:
    """Slices like an array. h5py holds a global lock; plain reads and libdeflate are faster, and use threads."""

    def __init__(self, dataset: Any) -> None:
        layout = dataset.id.get_create_plist()
        if layout.get_layout() == h5py.h5d.VIRTUAL or layout.get_external_count():
            raise _points_outside(dataset.name)
        self.shape: tuple[int, ...] = dataset.shape
        self.dtype = dataset.dtype
        self.chunks: tuple[int, ...] | None = dataset.chunks
        self._chunk_bytes = math.prod(self.chunks or ()) * self.dtype.itemsize
        check_limit(self._chunk_bytes, MAX_BLOCK_BYTES, f"bytes in a chunk of {dataset.name}", "Save smaller chunks.")
        filters = [layout.get_filter(at)[0] for at in range(layout.get_nfilters())]
        if missing := [code for code in filters if not h5py.h5z.filter_avail(code)]:
            raise ReadError(f"{dataset.name} is compressed by HDF5 plugin {missing[0]}. Save it with gzip or lzf.")
        self._dataset = dataset
        self._is_shuffled = filters == [_SHUFFLE, _GZIP]
        is_numbers = self.dtype.kind in "iuf" and dataset.id.get_type() == h5py.h5t.py_create(self.dtype)
        self._is_gzipped = is_numbers and (self._is_shuffled or filters == [_GZIP])
        file = dataset.file
        self._path = file.filename
        on_disk = file.driver != "fileobj" and not file.userblock_size
        self._is_plain = is_numbers and on_disk and not filters and len(self.shape) == 1

    def __getitem__(self, where: Any) -> Any:
        if self._is_plain and isinstance(where, slice):
            start, stop, _ = where.indices(self.shape[0])
            if stop - start >= _PLAIN_READ and self._extents:
                return self._read_plain(start, stop, self._extents)
        if not self._is_gzipped or not self.chunks or where == ():
            return self._dataset[where]
        slices = where if isinstance(where, tuple) else (where,)
        spans = [part.indices(size)[:2] for part, size in zip(slices, self.shape, strict=True)]
        result = np.empty([stop - start for start, stop in spans], self.dtype)
        axes = [_overlaps(start, stop, size) for (start, stop), size in zip(spans, self.chunks, strict=True)]
        for overlap in product(*axes):
            corner, in_chunk, in_result = zip(*overlap, strict=True)
            result[in_result] = self._chunk(corner, self.chunks)[in_chunk]
        return result

    @cached_property
    def _extents(self) -> list[tuple[int, int]] | None:
        """The first element and the place in the file of each unbroken run of a vector. None if some is unwritten."""
        if not self.chunks:
            return (offset := self._dataset.id.get_offset()) and [(0, offset)]
        chunks: list[tuple[int, int]] = []
        self._dataset.id.chunk_iter(lambda chunk: chunks.append((chunk.chunk_offset[0], chunk.byte_offset)))
        chunks.sort()
        firsts = range(0, self.shape[0], self.chunks[0])
        if len(chunks) != len(firsts) or [first for first, _ in chunks] != list(firsts):
            return None
        return chunks[:1] + [this for last, this in pairwise(chunks) if this[1] != last[1] + self._chunk_bytes]

    def _read_plain(self, start: int, stop: int, extents: list[tuple[int, int]]) -> Array:
        result = np.empty(stop - start, self.dtype)
        wanted = extents[bisect_left(extents, (start + 1,)) - 1 : bisect_left(extents, (stop,))]
        with Path(self._path).open("rb") as file:
            for (first, offset), (end, _) in pairwise([*wanted, (stop, 0)]):
                part = result[max(first - start, 0) : end - start]
                file.seek(offset + max(start - first, 0) * self.dtype.itemsize)
                if file.readinto(part.data) != part.nbytes:
                    raise EOFError("an array ends past the end of the file")
        return result

    def _chunk(self, corner: tuple[int, ...], shape: tuple[int, ...]) -> Array:
        try:
            skipped_filters, packed = self._dataset.id.read_direct_chunk(corner)
        except RuntimeError:  # never written: it holds the fill value
            skipped_filters = True
        if skipped_filters:
            return np.asarray(self._dataset[tuple(slice(at, at + n) for at, n in zip(corner, shape, strict=True))])
        data = np.frombuffer(deflate.zlib_decompress(packed, self._chunk_bytes), np.uint8)
        if self._is_shuffled:
            data = np.stack(list(data.reshape(self.dtype.itemsize, -1)), axis=1)
        return data.view(self.dtype).reshape(shape)


def _overlaps(start: int, stop: int, size: int) -> list[tuple[int, slice, slice]]:
    """For each chunk along one axis: where it begins, the part of it that is wanted, and where that part goes."""
    overlaps = []
    for corner in range(start - start % size, stop if stop > start else 0, size):
        first, last = max(start, corner), min(stop, corner + size)
        overlaps.append((corner, slice(first - corner, last - corner), slice(first - start, last - start)))
    return overlaps
