from datetime import datetime

from sqlalchemy import CheckConstraint, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from sctop_service.accounts.actors import Actor, Role
from sctop_service.database import Base, clock, new_id


class User(Base):
    """Never deleted, since versions and the journal name their authors."""

    __tablename__ = "users"
    __table_args__ = (CheckConstraint("role IN ('reader', 'curator', 'admin')", name="role"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    active: Mapped[bool] = mapped_column(default=True)
    created_at: Mapped[datetime] = mapped_column(default=clock())

    @property
    def actor(self) -> Actor:
        return Actor(self.id, self.name, Role(self.role))


class Token(Base):
    """A bearer token, a browser's session or a one-time sign-in code. The last two end with their parent token."""

    __tablename__ = "tokens"
    __table_args__ = (CheckConstraint("kind IN ('bearer', 'session', 'code')", name="kind"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    parent_id: Mapped[str | None] = mapped_column(ForeignKey("tokens.id"), index=True)
    kind: Mapped[str]
    name: Mapped[str]
    secret_hash: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=clock())
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]

    user: Mapped[User] = relationship()
