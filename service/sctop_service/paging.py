"""Lists come a page at a time."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, lt=2**31)


class Page[Item](BaseModel):
    items: list[Item]
    total: int
    next_offset: int | None = Field(description="The `offset` of the next page; null on the last one.")


def paginate[Item](session: Session, query: Select[Any], paging: Paging, present: Callable[[Any], Item]) -> Page[Item]:
    """Runs an ordered query for one entity, and passes each row through `present`."""
    total = session.scalars(select(func.count()).select_from(query.order_by(None).subquery())).one()
    rows = session.scalars(query.limit(paging.limit).offset(paging.offset)).all()
    end = paging.offset + paging.limit
    return Page(items=[present(row) for row in rows], total=total, next_offset=end if end < total else None)
