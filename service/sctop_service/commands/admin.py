"""`sctop admin` works on the stores themselves, so it needs their settings and no token."""

from functools import cached_property
from importlib import import_module

import click


class _Admin(click.Group):
    """Loads its commands on use, so that `sctop --help` does not wait for the database's libraries."""

    @cached_property
    def _loaded(self) -> dict[str, click.Command]:
        modules = (import_module(f"{__name__}_{subject}") for subject in ("accounts", "upkeep"))
        return {command.name: command for module in modules for command in module.COMMANDS}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._loaded)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self._loaded.get(cmd_name)


@click.group(cls=_Admin)
def admin() -> None:
    """Manage users and tokens; back up, restore and clean a registry.

    Run it where the registry runs, with the same SCTOP_ settings.
    """
