"""The boundary at which whatever a damaged file makes a library raise becomes a refusal that names the file."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from sctop_core.errors import LimitError, ReadError, SctopError, UnavailableError


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except (ReadError, LimitError) as error:
        if not str(error).startswith("Cannot read "):
            error.args = (f"Cannot read {name}. {error}",)
        raise
    except SctopError, MemoryError, ImportError, Warning:
        raise
    except PermissionError as error:
        raise ReadError(f"Cannot read {name}. Permission is denied.") from error
    except Exception as error:  # HDF5, zarr, the archives and the codecs have no common error class
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise UnavailableError(f"No room to unpack {name}. Free some space, or point TMPDIR elsewhere.") from error
        raise ReadError(
            f"Cannot read {name}. It is truncated or damaged ({type(error).__name__}: {error}). Copy or save it again."
        ) from error
