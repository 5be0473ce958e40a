"""The binary container: frames, each a JSON header followed by the flat arrays that it lists.

docs/api.md specifies it. A file is read array by array, so memory stays flat whatever its size.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sctop_core.compute.rows import Array
from sctop_core.errors import ReadError

Json = dict[str, Any]
Framed = bytes | bytearray | Path

MAGIC = b"SCTOPROW"
_PREFIX_BYTES = len(MAGIC) + 8
_DTYPES = {
    name: np.dtype(name).newbyteorder("<")
    for name in ("bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "float32", "float64")
}


@dataclass(frozen=True)
class Span:
    """Where an array lies."""

    source: Framed
    offset: int
    dtype: np.dtype[Any]
    length: int

    def read(self, start: int = 0, stop: int | None = None) -> Array:
        count = (self.length if stop is None else stop) - start
        offset = self.offset + start * self.dtype.itemsize
        if isinstance(self.source, Path):
            return np.fromfile(self.source, self.dtype, count, offset=offset)
        return np.frombuffer(self.source, self.dtype, count, offset)


@dataclass(frozen=True)
class Frame:
    header: Json
    arrays: dict[str, Span]


def encode_frame(header: Json, arrays: Mapping[str, Array]) -> list[bytes]:
    """The frame in pieces, which spares a copy of the arrays."""
    listed = [{"name": name, "dtype": array.dtype.name, "length": array.size} for name, array in arrays.items()]
    text = json.dumps({**header, "arrays": listed}, allow_nan=False).encode()
    text += b" " * (-len(text) % 8)
    pieces = [MAGIC + len(text).to_bytes(8, "little") + text]
    for array in arrays.values():
        pieces += [array.astype(_DTYPES[array.dtype.name], copy=False).tobytes(), bytes(-array.nbytes % 8)]
    return [piece for piece in pieces if piece]


def read_frames(source: Framed) -> Iterator[Frame]:
    size = source.stat().st_size if isinstance(source, Path) else len(source)
    offset = 0

    def claim(dtype: str, length: int) -> Span:
        nonlocal offset
        span = Span(source, offset, _DTYPES[dtype], length)
        n_bytes = length * span.dtype.itemsize
        offset += n_bytes + -n_bytes % 8
        if not isinstance(length, int) or length < 0 or offset > size:
            raise ValueError("a frame is cut short")
        return span

    while offset < size:
        prefix = claim("uint8", _PREFIX_BYTES).read().tobytes()
        if not prefix.startswith(MAGIC):
            raise ValueError(f"a frame does not start with {MAGIC.decode()}")
        header = parse_json(claim("uint8", int.from_bytes(prefix[len(MAGIC) :], "little")).read().tobytes())
        arrays = {array["name"]: claim(array["dtype"], array["length"]) for array in header.pop("arrays")}
        yield Frame(header, arrays)


@contextmanager
def decoding() -> Iterator[None]:
    """Turns whatever a malformed frame provokes into a refusal."""
    try:
        yield
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        StopIteration,
        TypeError,
        ValueError,
    ) as error:
        raise ReadError(f"The binary data is malformed ({error!r}). See the layout in docs/api.md.") from error


def parse_json(text: bytes) -> Any:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def json_array(value: Any) -> Array:
    """Long JSON travels as an array, which a reader can skip or recognise without parsing it."""
    return np.frombuffer(json.dumps(value, default=str).encode(), np.uint8)


def encode_table(table: pd.DataFrame) -> tuple[list[Json], dict[str, Array]]:
    """Descriptions of the columns, and their arrays. Anything but plain numbers travels as codes into its values."""
    described, arrays = [], {}
    for position, (name, column) in enumerate(table.items()):
        description: Json = {"name": str(name), "array": f"column{position}"}
        if isinstance(column.dtype, np.dtype) and column.dtype.name in _DTYPES:
            arrays[description["array"]] = column.to_numpy()
        else:
            categorical = isinstance(column.dtype, pd.CategoricalDtype)
            codes, values = (column.array.codes, column.array.categories) if categorical else pd.factorize(column)
            description |= {"values": f"values{position}", "categorical": categorical}
            arrays |= {description["array"]: codes, description["values"]: json_array(values.tolist())}
        described.append(description)
    return described, arrays


def decode_table(frame: Frame, index: pd.Index) -> pd.DataFrame:
    columns = {}
    for description in frame.header.get("columns", []):
        column = frame.arrays[description["array"]].read()
        if "values" in description:
            column = pd.Categorical.from_codes(column, parse_json(frame.arrays[description["values"]].read().tobytes()))
            if not description.get("categorical"):
                column = pd.Series(np.array([*column.categories, None], object)[column.codes], index, object)
        columns[str(description["name"])] = column
    return pd.DataFrame(columns, index=index)
