"""The REST API: what routes share. `api.app` puts the routes together."""

from sctop_service.api.dependencies import Caller, Paged, Service, WaitingCaller

__all__ = ["Caller", "Paged", "Service", "WaitingCaller"]
