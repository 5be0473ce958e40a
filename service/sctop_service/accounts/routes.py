from fastapi import APIRouter

from sctop_service.accounts import tokens, users
from sctop_service.accounts.schemas import IssuedToken, NewToken, NewUser, TokenInfo, UserChange, UserInfo
from sctop_service.api import Caller, Paged, Service
from sctop_service.paging import Page

router = APIRouter(tags=["accounts"])


@router.get("/me")
def describe_caller(context: Service, actor: Caller) -> UserInfo:
    return users.describe_caller(context, actor)


@router.get("/users")
def list_users(context: Service, actor: Caller, paging: Paged) -> Page[UserInfo]:
    return users.list_users(context, actor, paging)


@router.post("/users", status_code=201)
def create_user(context: Service, actor: Caller, request: NewUser) -> UserInfo:
    return users.create_user(context, actor, request)


@router.patch("/users/{name}")
def change_user(context: Service, actor: Caller, name: str, change: UserChange) -> UserInfo:
    return users.change_user(context, actor, name, change)


@router.get("/tokens")
def list_tokens(context: Service, actor: Caller, paging: Paged, user: str | None = None) -> Page[TokenInfo]:
    """Your tokens, or for an admin another user's."""
    return tokens.list_tokens(context, actor, paging, user)


@router.post("/tokens", status_code=201)
def create_token(context: Service, actor: Caller, request: NewToken) -> IssuedToken:
    return tokens.create_token(context, actor, request)


@router.delete("/tokens/{token_id}")
def revoke_token(context: Service, actor: Caller, token_id: str) -> TokenInfo:
    return tokens.revoke_token(context, actor, token_id)
