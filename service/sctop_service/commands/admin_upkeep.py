"""The admin's commands for the stores."""

from dataclasses import asdict
from pathlib import Path

import click

from sctop_client.cli.frame import emit, json_option, note, progress_bar, say
from sctop_core.errors import BundleError
from sctop_service.commands.stores import open_stores
from sctop_service.mirror.requests import request_rebuild
from sctop_service.operations import backup, recovery
from sctop_service.operations.garbage import collect_garbage
from sctop_service.schema import REVISIONS
from sctop_service.writes import check_store

_folder_argument = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))


@click.command()
@click.option(
    "--check", "only_check", is_flag=True, help="Only check that the database answers and the store can be written."
)
@json_option
def setup(only_check: bool, as_json: bool) -> None:
    """Create or upgrade the database's tables, and create the bucket if it is missing."""
    with open_stores(create=not only_check) as context:
        if not only_check:
            context.objects.create()
        check_store(context)
        found = {"database": context.engine.dialect.name, "schema": REVISIONS[-1], "objects": context.objects.url("")}
        found["registry"] = context.identity
    told = "Ready: the registry {registry}, in {database} at schema {schema}, with objects in {objects}"
    emit(found, as_json, lambda _: say(told.format(**found)))


@click.command()
@click.option("--dry-run", is_flag=True, help="List what would go, and remove nothing.")
@json_option
def gc(dry_run: bool, as_json: bool) -> None:
    """Remove what has expired, and what killed programs wrote over a day ago."""
    with open_stores() as context:
        garbage = collect_garbage(context, dry_run=dry_run)
    total = f"{'Would remove' if dry_run else 'Removed'} {len(garbage.keys)} unused objects, {garbage.size:,} bytes."
    emit(asdict(garbage), as_json, lambda _: say("\n".join([*garbage.keys, total])))
    if garbage.lost:
        note(f"The database has lost {', '.join(garbage.lost)}. `sctop admin recover` takes that back from the store.")
    if garbage.unknown:
        note("These were kept, since nothing shows that they were abandoned, though the database does not know them:")
        note("\n".join(garbage.unknown))


@click.command()
@json_option
def recover(as_json: bool) -> None:
    """Take back in the versions that the store has and an older database lacks. `gc --dry-run` lists them."""
    with open_stores() as context:
        recovered = recovery.recover(context)
    emit(asdict(recovered), as_json, lambda _: say(f"Recovered {', '.join(recovered.versions) or 'nothing'}."))
    if recovered.failures:
        raise BundleError("\n".join(recovered.failures))


@click.command("backup")
@_folder_argument
@json_option
def make_backup(folder: Path, as_json: bool) -> None:
    """Copy users, versions and their datasets to FOLDER, or bring the backup there up to date."""
    with open_stores() as context, progress_bar() as progress:
        copied = backup.back_up(context, folder, progress)
    _report("Backed up", copied, as_json)


@click.command()
@_folder_argument
@json_option
def restore(folder: Path, as_json: bool) -> None:
    """Fill an empty registry, embedded or a team's, from the backup in FOLDER."""
    backup.require_backup(folder)
    with open_stores(create=True) as context, progress_bar() as progress:
        copied = backup.restore(context, folder, progress)
    _report("Restored", copied, as_json)


@click.command()
@json_option
def mirror(as_json: bool) -> None:
    """Make MLflow's registered models again from the registry."""
    with open_stores() as context:
        count = request_rebuild(context)
    told = f"Asked for {count} bases to be mirrored again. `sctop jobs --everyone` shows how it went."
    emit({"bases": count}, as_json, lambda _: say(told))


def _report(verb: str, copied: backup.Copied, as_json: bool) -> None:
    emit(asdict(copied), as_json, lambda _: say(f"{verb} {copied.versions} versions and {copied.datasets} datasets."))
    if copied.damaged:
        raise BundleError(
            f"All else was copied, but these objects are missing or damaged: {', '.join(copied.damaged)}. "
            "Copy them into the object store from an earlier backup."
        )


COMMANDS = [setup, gc, make_backup, restore, recover, mirror]
