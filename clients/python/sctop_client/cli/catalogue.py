"""The commands that look at what a registry holds."""

import click

from sctop_client.cli import options
from sctop_client.cli.frame import emit, json_option, open_registry, say
from sctop_client.cli.tables import moment, shorten, table
from sctop_client.cli.views import show_provenance, show_version
from sctop_client.payloads import Json
from sctop_client.references import Reference


@click.command("list")
@click.argument("name", required=False)
@click.option("--withdrawn", "--all", is_flag=True, help="With NAME, include withdrawn versions.")
@json_option
def list_command(name: str | None, withdrawn: bool, as_json: bool) -> None:
    """List the bases, or the versions of one."""
    with open_registry() as registry:
        entries = registry.versions(name, withdrawn=withdrawn) if name else registry.list()
    if entries or as_json:
        emit(entries, as_json, _show_versions if name else _show_bases)
    elif name:
        say("Every version was withdrawn. --withdrawn lists them.")
    else:
        say("There are no bases yet. Add one with: sctop build NAME FILE --label COLUMN --publish")


@click.command("search")
@click.argument("words", nargs=-1)
@click.option("--species")
@click.option("--tissue")
@click.option("--cell-type", "--type", help="Part of a type's name, or a Cell Ontology id.")
@click.option("--gene", help="A symbol or an id.")
@json_option
def search_command(words: tuple[str, ...], as_json: bool, **filters: str | None) -> None:
    """Find bases by text, species, tissue, cell type or gene."""
    with open_registry() as registry:
        bases = registry.list(" ".join(words), **filters)
    emit(bases, as_json, lambda bases: _show_bases(bases) if bases else say("No basis matches."))


@click.command("show")
@click.argument("reference", metavar="REF")
@json_option
def show_command(reference: str, as_json: bool) -> None:
    """Show a version: its types, accuracy, advice and provenance.

    A bare name is its newest published version, or its newest draft if none is published.
    """
    with open_registry() as registry:
        if "@" not in reference and (newest := registry.basis(reference)["version"]):
            reference = newest["reference"]
        version = registry.show(reference)
    emit(version, as_json, show_version)
    if not as_json:
        show_provenance(version)


@click.command("history")
@click.argument("subject", metavar="[NAME[@N|@ALIAS]]", required=False)
@options.limit
@json_option
def history_command(subject: str | None, limit: int, as_json: bool) -> None:
    """Show who did what and when, newest first."""
    with open_registry() as registry:
        if subject is None or "@" not in subject:
            events = registry.history(subject, limit=limit)
        elif (reference := Reference.parse(subject)).is_pinned or reference.suffix == "latest":
            events = registry.history(reference.name, version=registry.show(subject)["number"], limit=limit)
        else:
            events = registry.history(reference.name, alias=reference.suffix, limit=limit)
    emit(events, as_json, _show_events)


def _show_bases(bases: list[Json]) -> None:
    def row(basis: Json) -> list[object]:
        version = basis["version"] or {}
        draft = " (draft)" if version.get("state") == "draft" else ""
        return [
            f"{version.get('reference', basis['name'])}{draft}",
            " ".join(filter(None, [basis["species"], basis["tissue"]])),
            *(version.get(key) for key in ("n_types", "n_cells", "f1_macro")),
            ", ".join(f"{alias}={number}" for alias, number in basis["aliases"].items()),
            shorten(basis["description"], 60),
        ]

    table(["basis", "of", "types", "cells", "macro-F1", "aliases", "description"], map(row, bases))


def _show_versions(versions: list[Json]) -> None:
    keys = ("reference", "state", "method", "n_types", "n_cells", "f1_macro")
    rows = ([*(version[key] for key in keys), moment(version["created_at"]), version["reason"]] for version in versions)
    table(["version", "state", "method", "types", "cells", "macro-F1", "made", "why"], rows)


def _show_events(events: list[Json]) -> None:
    rows = ([moment(event["at"]), event["actor"], event["message"], event["reason"]] for event in events)
    table(["when", "who", "what", "why"], rows)
