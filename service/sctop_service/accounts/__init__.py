"""Users, their roles and their tokens."""

from sctop_service.accounts.actors import ANONYMOUS, SYSTEM, Actor, Role, require
from sctop_service.accounts.tokens import authenticate

__all__ = ["ANONYMOUS", "SYSTEM", "Actor", "Role", "authenticate", "require"]
