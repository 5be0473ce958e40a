"""A version's gates, and what a curator does about them: publish, move an alias, withdraw, describe."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from sctop_service.accounts import Role, require
from sctop_service.api import Caller, Service
from sctop_service.bases import aliases, catalogue, editing, release
from sctop_service.bases.references import join, resolve
from sctop_service.bases.schemas import AliasChange, AliasMove, Metadata, Release, Withdrawal
from sctop_service.text import Line
from sctop_service.web import links
from sctop_service.web.rendering import redirect, render

router = APIRouter(prefix=links.VERSION)


class _AliasForm(AliasChange):
    alias: Line


@router.get("/release")
def release_page(request: Request, context: Service, actor: Caller, name: str, version: str) -> Response:
    require(actor, Role.CURATOR)
    found = catalogue.get_version(context, actor, join(name, version))
    return render(request, "release.html", version=found, gates=release.check_gates(context, actor, found.reference))


@router.post("/publish")
def publish(context: Service, actor: Caller, name: str, version: str, form: Annotated[Release, Form()]) -> Response:
    return redirect(links.version(release.publish(context, actor, join(name, version), form.override).reference))


@router.post("/alias")
def move_alias(
    context: Service, actor: Caller, name: str, version: str, form: Annotated[_AliasForm, Form()]
) -> Response:
    """The form expects the alias where the page showed it, so it never undoes a colleague's move unseen."""
    require(actor, Role.CURATOR)
    target = resolve(context, actor, join(name, version))
    move = AliasMove(version=target.number, expect=form.expect, reason=form.reason)
    aliases.move_alias(context, actor, name, form.alias, move)
    return redirect(links.version(target.reference))


@router.post("/withdraw")
def withdraw(context: Service, actor: Caller, name: str, version: str, form: Annotated[Withdrawal, Form()]) -> Response:
    return redirect(links.version(release.withdraw(context, actor, join(name, version), form.reason).reference))


@router.post("/describe")
def describe(context: Service, actor: Caller, name: str, version: str, form: Annotated[Metadata, Form()]) -> Response:
    """The form has every field, so one that is blank was cleared."""
    editing.edit_metadata(context, actor, name, Metadata(**{field: value or "" for field, value in form}))
    return redirect(links.version(join(name, version)))
