"""Reads the files and objects that hold expression values. Libraries for a format are imported when it is met."""

from sctop_core.readers.dataset import Dataset
from sctop_core.readers.reading import from_rows, read

__all__ = ["Dataset", "from_rows", "read"]
