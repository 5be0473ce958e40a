"""The caller's own tokens."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from sctop_service.accounts import tokens
from sctop_service.accounts.schemas import NewToken
from sctop_service.api import Caller, Paged, Service
from sctop_service.web.rendering import redirect, render

router = APIRouter(prefix="/tokens")


@router.get("")
def tokens_page(request: Request, context: Service, actor: Caller, paging: Paged) -> Response:
    return render(request, "tokens.html", tokens=tokens.list_tokens(context, actor, paging), paging=paging)


@router.post("")
def create_token(request: Request, context: Service, actor: Caller, form: Annotated[NewToken, Form()]) -> Response:
    return render(request, "new_token.html", token=tokens.create_token(context, actor, form))


@router.post("/{token_id}/revoke")
def revoke_token(context: Service, actor: Caller, token_id: str) -> Response:
    tokens.revoke_token(context, actor, token_id)
    return redirect("/tokens")
