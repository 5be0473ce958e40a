"""The admin token in `SCTOP_HOME/token`, which local commands use by themselves."""

import getpass
import re

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from sctop_core.errors import AuthenticationError
from sctop_service.accounts.actors import Role
from sctop_service.accounts.models import Token, User
from sctop_service.accounts.tokens import authenticate, issue
from sctop_service.context import Context


def local_token(context: Context) -> str | None:
    """The token in the file, which is written at the first start.

    Whoever can open an embedded registry owns it, so there a lost or revoked token is replaced. A team's servers come
    and go, and must not each leave an admin token behind: there it is None on all but the first.
    """
    if secret := _saved_token(context):
        return secret
    try:
        with context.transaction() as session:
            admin = session.scalar(select(User).where(User.role == Role.ADMIN, User.active).order_by(User.id))
            if admin is not None and context.settings.database_url is not None:
                return None
            if secret := _saved_token(context):  # another command wrote it while this one waited for the database
                return secret
            user = admin or User(name=_first_name(context), role=Role.ADMIN)
            secret = issue(session, Token(user=user, kind="bearer", name="local command"))
            with context.scratch() as scratch:
                draft = scratch / "token"
                draft.touch(mode=0o600)
                draft.write_text(secret + "\n")
                draft.replace(context.settings.home / "token")
            return secret
    except IntegrityError:  # another server of the team made the first admin at the same moment
        return None


def _saved_token(context: Context) -> str | None:
    try:
        secret = (context.settings.home / "token").read_text().strip()
        authenticate(context, secret)
    except FileNotFoundError, AuthenticationError:
        return None
    return secret


def _first_name(context: Context) -> str:
    """Versions name their author, which on one's own machine is the login."""
    if context.settings.database_url is not None:
        return "admin"
    try:
        return re.sub(r"[^A-Za-z0-9._@-]", "_", getpass.getuser())
    except OSError:  # a container's user id may have no name
        return "admin"
