"""Who is acting, and what their role allows."""

from dataclasses import dataclass
from enum import StrEnum

from sctop_core.errors import AuthenticationError, ForbiddenError


class Role(StrEnum):
    """Each role may do all that the ones before it may."""

    GUEST = "guest"  # has no token, and may only browse a catalogue that an admin has opened
    READER = "reader"
    CURATOR = "curator"
    ADMIN = "admin"


_RANKS = {role: rank for rank, role in enumerate(Role)}


@dataclass(frozen=True)
class Actor:
    id: int | None
    name: str
    role: Role
    token_id: str | None = None  # the bearer token behind the request, also where a browser's session stands for it

    def can(self, role: Role) -> bool:
        return _RANKS[self.role] >= _RANKS[role]

    def may_see(self, owner_id: int | None) -> bool:
        """Uploads, jobs and results are private to their owner and admins."""
        return self.can(Role.ADMIN) or (self.id is not None and self.id == owner_id)


ANONYMOUS = Actor(None, "anonymous", Role.GUEST)
SYSTEM = Actor(None, "system", Role.ADMIN)  # the service itself, and whoever runs `sctop admin` on its stores


def require(actor: Actor, role: Role) -> None:
    if actor.can(role):
        return
    if actor.role is Role.GUEST:
        raise AuthenticationError("This needs a token. Ask an admin for one, and set SCTOP_TOKEN or sign in with it.")
    raise ForbiddenError(f"This needs the {role} role, and {actor.name} is a {actor.role}. Ask an admin.")
