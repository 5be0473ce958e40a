"""The commands for what you have stored in the registry."""

from collections.abc import Sequence

import click

from sctop_client.answers import DatasetInfo, ResultInfo
from sctop_client.cli import options
from sctop_client.cli.frame import emit, json_option, note, open_registry, say
from sctop_client.cli.tables import moment, table
from sctop_client.payloads import Answer
from sctop_core.errors import InputError


@click.command("datasets")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--share/--unshare", default=None, help="Let every curator use all their cells and columns, or end that.")
@click.option("--delete", is_flag=True, help="Delete them. One that a version was built from is kept.")
@click.option("--discard-uploads", is_flag=True, help="Remove what has arrived of uploads that broke off.")
@options.limit
@json_option
def datasets_command(
    ids: tuple[str, ...], share: bool | None, delete: bool, discard_uploads: bool, limit: int, as_json: bool
) -> None:
    """List the files that you have uploaded, or share or delete some."""
    if (share is not None) + delete > bool(ids):
        raise InputError(
            "Give the datasets' ids, and one of --share, --unshare and --delete. `sctop datasets` lists them."
        )
    with open_registry() as registry:
        if discard_uploads:
            registry.discard_uploads()
        datasets = [*map(registry.dataset, ids)] or registry.datasets(limit=limit)
        if share is not None:
            datasets = [registry.share_dataset(dataset_id, share) for dataset_id in ids]
        for dataset_id in ids if delete else ():
            registry.delete_dataset(dataset_id)
        storage = registry.storage()
    emit(datasets, as_json, lambda _: _show_deleted(datasets, "name") if delete else _show_datasets(datasets))
    _show_storage(storage)


@click.command("results")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--output", "-o", metavar="FILE", help="Save one, as .csv, .parquet or .h5ad.")
@click.option("--delete", is_flag=True, help="Delete them.")
@options.limit
@json_option
def results_command(ids: tuple[str, ...], output: str | None, delete: bool, limit: int, as_json: bool) -> None:
    """List the scores that the registry holds for you, or save or delete some."""
    if (delete and not ids) or (output and len(ids) != 1):
        raise InputError("Give the ids of the results to delete, or of the one to save. `sctop results` lists them.")
    with open_registry() as registry:
        results = [
            result for result in registry.results(limit=None if ids else limit) if not ids or result["id"] in ids
        ]
        if unknown := set(ids) - {result["id"] for result in results}:
            raise InputError(f"You have no result {min(unknown)!r}, or it has expired. `sctop results` lists yours.")
        if output:
            note(f"Wrote {registry.save_result(ids[0], output)['output']}.")
        for result_id in ids if delete else ():
            registry.delete_result(result_id)
        storage = registry.storage()
    emit(results, as_json, lambda _: _show_deleted(results, "id") if delete else _show_results(results))
    _show_storage(storage)


def _show_datasets(datasets: list[DatasetInfo]) -> None:
    def row(dataset: DatasetInfo) -> list[object]:
        until = moment(dataset["expires_at"]) or "kept for a version"
        return [dataset["id"], dataset["name"], _size(dataset["size"]), dataset["owner"], dataset["shared"], until]

    table(["id", "name", "size", "owner", "shared", "expires"], map(row, datasets))


def _show_results(results: list[ResultInfo]) -> None:
    def row(result: Answer) -> list[object]:
        about = (result[key] for key in ("id", "dataset_name", "reference", "rows"))
        return [*about, _size(result["size"]), moment(result["expires_at"])]

    table(["id", "file", "version", "rows", "size", "expires"], map(row, results))


def _show_deleted(entries: Sequence[Answer], key: str) -> None:
    say(f"Deleted {', '.join(entry[key] for entry in entries)}.")


def _show_storage(storage: Answer) -> None:
    parts = ", ".join(f"{kind} {_size(storage[kind])}" for kind in ("datasets", "results", "uploads"))
    note(f"You use {_size(storage['used'])} of your {_size(storage['quota'])}: {parts}.")


def _size(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)
