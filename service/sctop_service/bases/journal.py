"""The append-only record of who changed what, and when."""

from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session, aliased

from sctop_service.accounts import Actor, Role
from sctop_service.bases.models import Event, Version
from sctop_service.bases.references import find_basis, visible_to
from sctop_service.bases.schemas import EventInfo
from sctop_service.context import Context
from sctop_service.mirror.requests import request_mirror
from sctop_service.paging import Page, Paging, paginate


def record(session: Session, actor: Actor, event: Event) -> None:
    """Call it in the change's own transaction, with the basis locked. Every change is also passed on to MLflow."""
    event.actor = actor.name
    session.add(event)
    request_mirror(session, event.name)


def record_on(session: Session, actor: Actor, version: Version, action: str, message: str, **fields: Any) -> None:
    record(session, actor, Event(name=version.name, version=version.number, action=action, message=message, **fields))


def keep_reason(session: Session, actor: Actor, version: Version, message: str, reason: str | None) -> None:
    """For a request that changed nothing. A reason that the journal has is not added again, so a retry is safe."""
    known = select(Event.id).filter_by(name=version.name, version=version.number, reason=reason)
    if reason and session.scalar(known) is None:
        record_on(session, actor, version, "repeat", message, reason=reason)


def history(
    context: Context,
    actor: Actor,
    paging: Paging,
    name: str | None = None,
    version: int | None = None,
    alias: str | None = None,
) -> Page[EventInfo]:
    """Newest first, without what concerns bases and versions that the caller may not see."""
    filters = {"name": name, "version": version, "alias": alias}
    query = select(Event).filter_by(**{column: value for column, value in filters.items() if value is not None})
    if not actor.can(Role.CURATOR):
        concerned = (Version.name == Event.name) & (Version.number == func.coalesce(Event.version, Version.number))
        query = query.where(select(Version.id).where(concerned, visible_to(actor)).exists())
        # An edit shows the old text with the new, and until the first release both were a draft's.
        earlier = aliased(Event)
        released = select(earlier.id).where(
            earlier.name == Event.name, earlier.action == "publish", earlier.id < Event.id
        )
        query = query.where((Event.action != "edit") | released.exists())
    with context.reading() as session:
        if name is not None:
            find_basis(session, actor, name)
        return paginate(session, query.order_by(Event.id.desc()), paging, EventInfo.model_validate)
