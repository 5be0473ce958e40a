"""Adds users and changes their roles."""

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from sctop_core.errors import ConflictError, NotFoundError
from sctop_service.accounts.actors import ANONYMOUS, SYSTEM, Actor, Role, require
from sctop_service.accounts.models import User
from sctop_service.accounts.schemas import NewUser, UserChange, UserInfo
from sctop_service.context import Context
from sctop_service.paging import Page, Paging, paginate


def find_user(session: Session, name: str) -> User:
    user = session.scalar(select(User).where(User.name == name))
    if user is None:
        raise NotFoundError(f"There is no user named {name!r}. `sctop admin users` lists them.")
    return user


def describe_caller(context: Context, actor: Actor) -> UserInfo:
    require(actor, Role.READER)
    with context.reading() as session:
        return UserInfo.model_validate(find_user(session, actor.name))


def create_user(context: Context, actor: Actor, request: NewUser) -> UserInfo:
    require(actor, Role.ADMIN)
    taken = ConflictError(f"The name {request.name} is taken. Choose another, or change that user's role.")
    if request.name in {ANONYMOUS.name, SYSTEM.name}:
        raise taken
    user = User(name=request.name, role=request.role)
    try:
        with context.transaction() as session:
            session.add(user)
    except IntegrityError:
        raise taken from None
    return UserInfo.model_validate(user)


def change_user(context: Context, actor: Actor, name: str, change: UserChange) -> UserInfo:
    require(actor, Role.ADMIN)
    admins = select(User.id).where(User.role == Role.ADMIN, User.active)
    with context.transaction() as session:
        # The lock keeps two admins from demoting each other at the same moment.
        had_admin = session.scalars(admins.order_by(User.id).with_for_update(key_share=True)).all()
        user = find_user(session, name)
        for field, value in change.model_dump(exclude_none=True).items():
            setattr(user, field, value)
        if had_admin and session.scalar(admins) is None:
            raise ConflictError(f"{name} is the only admin. Make another user an admin first.")
        return UserInfo.model_validate(user)


def list_users(context: Context, actor: Actor, paging: Paging) -> Page[UserInfo]:
    require(actor, Role.ADMIN)
    with context.reading() as session:
        return paginate(session, select(User).order_by(User.name), paging, UserInfo.model_validate)
