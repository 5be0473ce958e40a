"""Reads the files and objects that hold expression values. Libraries for a format are imported when it is met."""

from sctop_core.readers.dataset import Dataset
from sctop_core.readers.folders import source_files
from sctop_core.readers.gene_lists import read_gene_list
from sctop_core.readers.inspection import inspect
from sctop_core.readers.reading import read
from sctop_core.readers.reopening import LocalCopy

__all__ = ["Dataset", "LocalCopy", "inspect", "read", "read_gene_list", "source_files"]
