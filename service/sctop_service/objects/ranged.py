"""An S3 object as a seekable file, so that a Dask worker fetches only the rows that it was given."""

import io
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, BinaryIO

from sctop_service.objects.bucket import BucketStore

# HDF5 reads its index in small scattered pieces, and a compressed array in chunks of tens of kilobytes.
_BLOCK_BYTES = 2**20
_CACHED_BLOCKS = 32


@dataclass(frozen=True)
class BucketObject:
    """Travels in tasks, so it holds no keys: each process opens it with its own."""

    address: str
    key: str

    def __call__(self) -> BinaryIO:
        return io.BufferedReader(_RangedFile(BucketStore(self.address), self.key))


class _RangedFile(io.RawIOBase):
    def __init__(self, store: BucketStore, key: str) -> None:
        self._size, self._position = store.stat(key).size, 0
        self._fetch = partial(store.read_range, key)
        self._fetch_cached = lru_cache(_CACHED_BLOCKS)(self._fetch)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, stop = self._position, min(self._position + len(buffer), self._size)
        if start >= stop:
            return 0
        if stop - start >= _BLOCK_BYTES:
            content = self._fetch(start, stop)
        else:
            block = start - start % _BLOCK_BYTES
            content = self._fetch_cached(block, block + _BLOCK_BYTES)[start - block : stop - block]
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
