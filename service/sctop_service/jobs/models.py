from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, CheckConstraint, ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from sctop_service.accounts.models import User
from sctop_service.database import Base, clock, new_id

UNFINISHED = ("queued", "running")
_RUNNING = text("state = 'running'")


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (
        CheckConstraint("state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')", name="state"),
        CheckConstraint("(state IN ('queued', 'running')) = (finished_at IS NULL)", name="finished"),
        Index("uq_jobs_running_key", "key", unique=True, sqlite_where=_RUNNING, postgresql_where=_RUNNING),
        Index(None, "state", "lane", "due_at"),
        Index(None, "owner_id", "created_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    kind: Mapped[str]
    title: Mapped[str]
    payload: Mapped[dict[str, Any]]
    owner_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    lane: Mapped[str]
    key: Mapped[str | None]
    # Made by an embedded command or notebook. No other worker takes it, so it cannot outlive whoever asked for it.
    personal: Mapped[bool] = mapped_column(default=False)
    state: Mapped[str] = mapped_column(default="queued")
    attempt: Mapped[int] = mapped_column(default=0)
    # When a queued job may start, or a running one's lease ends.
    due_at: Mapped[datetime] = mapped_column(default=clock())
    stage: Mapped[str] = mapped_column(default="")
    progress: Mapped[float] = mapped_column(default=0.0)
    result: Mapped[dict[str, Any] | None]
    result_size: Mapped[int] = mapped_column(BigInteger, default=0)  # the bytes of its result in the object store
    error: Mapped[dict[str, Any] | None]
    created_at: Mapped[datetime] = mapped_column(default=clock())
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    owner: Mapped[User | None] = relationship(lazy="selectin")
