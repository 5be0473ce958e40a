"""Opens the stores for an admin command."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import click
from pydantic import ValidationError

from sctop_client.cli.frame import note
from sctop_core.errors import InputError, NotFoundError
from sctop_service.accounts.first_admin import local_token
from sctop_service.context import Context, open_context
from sctop_service.faults import describe_faults
from sctop_service.jobs.on_demand import OnDemandWorker
from sctop_service.settings import load_settings


@contextmanager
def open_stores(*, create: bool = False) -> Iterator[Context]:
    """Without `create` there must be a registry, since the wrong settings would otherwise lead to an empty one."""
    settings = load_settings()
    url = (click.get_current_context().find_root().obj or {}).get("url") or os.environ.get("SCTOP_URL")
    if url and settings.database_url is None:
        raise InputError(
            f"`sctop admin` cannot act on a server by its address, and would change the registry in {settings.home}. "
            "Run it on the server's machine, with its settings and without SCTOP_URL."
        )
    with ExitStack() as stack:
        try:
            context = stack.enter_context(open_context(settings, create=False))
        except NotFoundError:
            if not create:
                raise
            context = stack.enter_context(open_context(settings))
            note(f"There was no registry in {settings.place}, so a new one was made.")
        if settings.database_url is None and not context.is_snapshot:
            local_token(context)  # or the first admin that a command adds would become the local user
            stack.enter_context(closing(OnDemandWorker(context)))
        try:
            yield context
        except ValidationError as error:
            raise InputError(describe_faults(error.errors())) from None
