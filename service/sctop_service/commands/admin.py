"""`sctop admin` works on the stores themselves, so it needs their settings and no token."""

import click

from sctop_service.commands import admin_accounts, admin_upkeep


@click.group(commands=[*admin_accounts.COMMANDS, *admin_upkeep.COMMANDS])
def admin() -> None:
    """Manage users and tokens; back up, restore and clean a registry.

    Run it where the registry runs, with the same SCTOP_ settings.
    """
