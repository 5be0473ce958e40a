"""The command that draws a figure."""

from typing import Any

import click

import sctop_core
from sctop_client.cli import options
from sctop_client.cli.arguments import input_files, with_subject
from sctop_client.cli.frame import emit, json_option, open_registry, say
from sctop_client.payloads import Json, split
from sctop_core.errors import InputError
from sctop_core.files.atomic import check_output, written_atomically

_OF_CELLS = ("scores", "top", "contributions")
_OF_BASIS = ("confusion", "f1", "reliability", "similarity")


@click.command("plot")
@click.argument("reference", metavar="REF")
@click.argument("file", required=False)
@click.option("--output", "-o", metavar="FILE", required=True, help="The .html file to write.")
@click.option("--kind", type=click.Choice([*_OF_CELLS, *_OF_BASIS]), help="Which figure to draw.")
@click.option("--type", "types", metavar="TYPE", multiple=True, help="An axis, two or three times; or what to explain.")
@click.option("--color", "--colour", "color", metavar="COLUMN|GENE", help="What to colour the cells by.")
@click.option("--adjusted", is_flag=True, default=None, help="Draw the scores adjusted for depth.")
@options.subject
@options.scoring
@options.query
@options.offline
@json_option
def plot_command(
    reference: str, file: str | None, output: str, kind: str | None, offline: bool, as_json: bool, **settings: Any
) -> None:
    """Draw a figure as one HTML file that opens offline.

    \b
    With FILE:  scores         the cells on two or three types' axes (the default)
                top            the highest scores of --cell or --group (the default with those)
                contributions  the genes behind the score of --cell or --group
    Without:    confusion (the default), f1, reliability, similarity
    """
    settings = with_subject(settings)
    kind = kind or ("confusion" if file is None else "top" if {"cell", "group"} & settings.keys() else "scores")
    if (file is None) == (kind in _OF_CELLS):
        raise InputError(f"The {kind} figure {'needs a FILE of cells' if file is None else 'takes no FILE'}.")
    path = check_output(output, [".html"], input_files(file, settings))
    with open_registry() as registry:
        basis = registry.pull(reference, offline=offline)
        figure = _of_cells(basis, file, kind, settings) if file else getattr(basis, f"plot_{kind}")()
    from sctop_core.figures import save

    with written_atomically(path) as partial:
        save(figure, partial)
    written = {"reference": basis.reference, "digest": basis.digest, "kind": kind, "output": str(path)}
    emit(written, as_json, lambda _: say(f"Wrote the {kind} figure of {basis.reference} to {path}."))


def _of_cells(basis: sctop_core.Basis, file: str, kind: str, settings: Json) -> Any:
    types, color = settings.pop("types", ()), settings.pop("color", None)
    adjusted = settings.pop("adjusted", False)
    question, scoring = split(settings, ("cell", "group", "versus", "top"))
    if kind == "scores":
        return basis.score(file, **scoring).plot(*types, color=color, adjusted=adjusted)
    if ("cell" in question) == ("group" in question):
        raise InputError(f"The {kind} figure needs one of --cell and --group.")
    if kind == "top":
        by, subject = question.get("group") or (None, question["cell"])
        return basis.score(file, **{**scoring, "by": by}).plot_top(subject, adjusted=adjusted)
    if len(types) > 1:
        raise InputError("Contributions are to one --type. Name a second with --versus.")
    reading = split(scoring, ("by", "tau", "controls", "controls_label"))[1]
    return basis.explain(file, type=next(iter(types), None), **question, **reading).plot()
