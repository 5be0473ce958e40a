"""The client of a scTOP registry."""

from sctop_client.registry import Registry

__all__ = ["Registry"]
