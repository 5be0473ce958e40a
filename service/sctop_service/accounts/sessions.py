"""Browser sessions, so that a cookie never holds a lasting token, and one-time codes that open them."""

from sqlalchemy import delete
from sqlalchemy.orm import Session

from sctop_service.accounts.actors import Actor, Role, require
from sctop_service.accounts.models import Token
from sctop_service.accounts.tokens import authenticate, hash_secret, issue
from sctop_service.context import Context
from sctop_service.database import clock

SESSION_SECONDS = 14 * 86400
CODE_SECONDS = 3600


def start_session(context: Context, secret: str) -> str:
    """Takes a token, or a one-time code, which it uses up. The secret returned works as a bearer token."""
    live_code = (Token.kind == "code", Token.expires_at > clock(), Token.revoked_at.is_(None))
    with context.transaction() as session:
        use_up = delete(Token).where(Token.secret_hash == hash_secret(secret), *live_code).returning(Token.parent_id)
        if parent_id := session.scalar(use_up):
            return _issue_child(session, parent_id, "session", SESSION_SECONDS)
    return _issue_for(context, authenticate(context, secret), "session", SESSION_SECONDS)


def end_session(context: Context, secret: str) -> None:
    with context.transaction() as session:
        session.execute(delete(Token).where(Token.secret_hash == hash_secret(secret), Token.kind == "session"))


def one_time_code(context: Context, actor: Actor) -> str:
    return _issue_for(context, actor, "code", CODE_SECONDS)


def _issue_for(context: Context, actor: Actor, kind: str, seconds: float) -> str:
    require(actor, Role.READER)
    assert actor.token_id, "only an actor from `authenticate` can sign in"
    with context.transaction() as session:
        return _issue_child(session, actor.token_id, kind, seconds)


def _issue_child(session: Session, parent_id: str, kind: str, seconds: float) -> str:
    # The lock makes a revocation either come first, or see this child.
    parent = session.get_one(Token, parent_id, with_for_update=True)
    child = Token(user=parent.user, parent_id=parent_id, kind=kind, name=kind, revoked_at=parent.revoked_at)
    return issue(session, child, seconds, within=parent_id)
