"""Bases in the files that the `sctop` package's users have."""

from sctop_core.exchange.exporting import export_basis
from sctop_core.exchange.importing import ForeignBasis, read_basis

__all__ = ["ForeignBasis", "export_basis", "read_basis"]
