"""Names such as `prod` that move between the published versions of a basis."""

from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from sctop_core.errors import ConflictError, NotFoundError
from sctop_service.accounts import Actor, Role, require
from sctop_service.bases import journal
from sctop_service.bases.models import Alias, Event, Version
from sctop_service.bases.references import check_alias, find_basis, find_version, join, resolve
from sctop_service.bases.schemas import AliasChange, AliasInfo, AliasMove
from sctop_service.context import Context


def get_alias(context: Context, actor: Actor, name: str, alias: str) -> AliasInfo:
    check_alias(alias)
    return AliasInfo(name=name, alias=alias, version=resolve(context, actor, join(name, alias)).number)


def move_alias(context: Context, actor: Actor, name: str, alias: str, move: AliasMove) -> AliasInfo:
    require(actor, Role.CURATOR)
    with context.transaction() as session:
        _lock(session, actor, name, alias, move.expect)
        target = find_version(session, actor, join(name, move.version))
        return _point(session, actor, "alias", alias, target, move.reason)


def roll_back_alias(context: Context, actor: Actor, name: str, alias: str, change: AliasChange) -> AliasInfo:
    """Undoes the last move or removal that is not yet undone, so that each call goes one step further back."""
    require(actor, Role.CURATOR)
    with context.transaction() as session:
        _lock(session, actor, name, alias, change.expect)
        earlier: list[int] = []
        for event in session.scalars(select(Event).filter_by(name=name, alias=alias).order_by(Event.id)):
            if event.action == "rollback":
                earlier.pop()
            elif event.details["previous"] is not None:
                earlier.append(event.details["previous"])
        if not earlier:
            raise ConflictError(f"{join(name, alias)} has no earlier version to go back to. Move it by number instead.")
        target = find_version(session, actor, join(name, earlier[-1]))
        return _point(session, actor, "rollback", alias, target, change.reason)


def remove_alias(context: Context, actor: Actor, name: str, alias: str, change: AliasChange) -> None:
    require(actor, Role.CURATOR)
    with context.transaction() as session:
        row = _lock(session, actor, name, alias, change.expect)
        if row is None:
            raise NotFoundError(f"{name} has no alias {alias!r}.")
        session.delete(row)
        event = Event(name=name, alias=alias, action="unalias", reason=change.reason, details={"previous": row.version})
        event.message = f"removed {join(name, alias)}, which was at {row.version}"
        journal.record(session, actor, event)


def _lock(session: Session, actor: Actor, name: str, alias: str, expect: int | None) -> Alias | None:
    check_alias(alias)
    find_basis(session, actor, name, lock=True)
    row = session.get(Alias, (name, alias))
    if expect is not None and expect != (row.version if row else 0):
        found = f"is at version {row.version}" if row else "is not set"
        raise ConflictError(
            f"{join(name, alias)} {found}, which is not what you expected, so it was left alone. "
            f"`sctop history {name}` shows who moved it."
        )
    return row


def _point(
    session: Session, actor: Actor, action: Literal["alias", "rollback"], alias: str, target: Version, reason: str
) -> AliasInfo:
    if target.state != "published":
        remedy = "was withdrawn. Choose another version" if target.withdrawal else "is a draft. Publish it first"
        raise ConflictError(f"An alias points only at a published version, and {target.reference} {remedy}.")
    name, number = target.name, target.number
    row = session.get(Alias, (name, alias))
    previous = row.version if row else None
    if previous != number or action == "rollback":
        session.merge(Alias(name=name, alias=alias, version=number))
        verb = "rolled back" if action == "rollback" else "moved" if previous else "set"
        message = f"{verb} {join(name, alias)}{f' from {previous}' if previous else ''} to {number}"
        details = {"previous": previous}
        journal.record_on(session, actor, target, action, message, alias=alias, reason=reason, details=details)
    else:
        journal.keep_reason(session, actor, target, f"left {join(name, alias)} at {number}", reason)
    return AliasInfo(name=name, alias=alias, version=number)
