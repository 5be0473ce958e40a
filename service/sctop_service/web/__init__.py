"""The pages. Like the API's routes, they are thin over the registry's functions."""

from sctop_service.web.site import install

__all__ = ["install"]
