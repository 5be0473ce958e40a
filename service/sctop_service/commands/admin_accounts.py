"""The admin's commands for users and tokens."""

from collections.abc import Callable
from typing import Any

import click

from sctop_client.cli.frame import emit, json_option, note, say
from sctop_client.cli.tables import moment, table
from sctop_service.accounts import SYSTEM
from sctop_service.accounts.schemas import NewToken, NewUser, UserChange
from sctop_service.accounts.tokens import create_token, list_tokens, revoke_token
from sctop_service.accounts.users import change_user, create_user, list_users
from sctop_service.commands.stores import open_stores
from sctop_service.paging import Paging

Json = dict[str, Any]
_ROLES = click.Choice(["reader", "curator", "admin"])
_days_option = click.option("--days", type=float, help="How long the token lasts. By default, until it is revoked.")


@click.command()
@json_option
def users(as_json: bool) -> None:
    """List the users."""
    with open_stores() as context:
        emit(_every_page(lambda paging: list_users(context, SYSTEM, paging)), as_json, _show_users)


@click.command()
@click.argument("name")
@click.option("--role", type=_ROLES, default="reader", show_default=True)
@_days_option
@json_option
def add_user(name: str, role: str, days: float | None, as_json: bool) -> None:
    """Add a user, and print their first token."""
    with open_stores(create=True) as context:  # it may be the first command of a new registry
        token = NewToken(name="first", days=days, user=name)
        create_user(context, SYSTEM, NewUser.model_validate({"name": name, "role": role}))
        emit(create_token(context, SYSTEM, token).model_dump(mode="json"), as_json, _show_secret)


@click.command()
@click.argument("name")
@click.option("--role", type=_ROLES)
@click.option("--active/--inactive", default=None, help="An inactive user's tokens stop working.")
@json_option
def set_user(name: str, as_json: bool, **change: Any) -> None:
    """Change a user's role, or lock them out."""
    with open_stores() as context:
        user = change_user(context, SYSTEM, name, UserChange(**change))
        emit(user.model_dump(mode="json"), as_json, lambda user: _show_users([user]))


@click.command()
@click.argument("user")
@json_option
def tokens(user: str, as_json: bool) -> None:
    """List a user's tokens."""
    with open_stores() as context:
        emit(_every_page(lambda paging: list_tokens(context, SYSTEM, paging, user)), as_json, _show_tokens)


@click.command()
@click.argument("user")
@click.argument("name")
@_days_option
@json_option
def add_token(as_json: bool, **request: Any) -> None:
    """Print a new token for USER. NAME says what it is for."""
    with open_stores() as context:
        emit(create_token(context, SYSTEM, NewToken(**request)).model_dump(mode="json"), as_json, _show_secret)


@click.command()
@click.argument("token_id")
@json_option
def revoke(token_id: str, as_json: bool) -> None:
    """Revoke a token, and the browser sessions opened with it."""
    with open_stores() as context:
        token = revoke_token(context, SYSTEM, token_id)
        emit(token.model_dump(mode="json"), as_json, lambda token: _show_tokens([token]))


def _every_page(fetch: Callable[[Any], Any]) -> list[Json]:
    items: list[Json] = []
    while page := fetch(Paging(offset=len(items))).items:
        items += [item.model_dump(mode="json") for item in page]
    return items


def _show_users(users: list[Json]) -> None:
    rows = ([user["name"], user["role"], user["active"], moment(user["created_at"])] for user in users)
    table(["name", "role", "active", "added"], rows)


def _show_tokens(tokens: list[Json]) -> None:
    times = ["created_at", "expires_at", "revoked_at"]
    rows = ([token["id"], token["name"], *(moment(token[time]) for time in times)] for token in tokens)
    table(["id", "name", "made", "expires", "revoked"], rows)


def _show_secret(token: Json) -> None:
    note(f"The token of {token['user']}, shown this once:")
    say(token["secret"])


COMMANDS = [users, add_user, set_user, tokens, add_token, revoke]
