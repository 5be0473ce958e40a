"""The client of a scTOP registry."""

from sctop_client.edits import derive_command
from sctop_client.registry import Registry

__all__ = ["Registry", "derive_command"]
