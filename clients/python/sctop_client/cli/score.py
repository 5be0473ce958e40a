"""The command that scores a file."""

from itertools import islice
from typing import Any

import click

from sctop_client.cli import options
from sctop_client.cli.arguments import chosen, input_files, works_locally
from sctop_client.cli.frame import emit, json_option, open_registry, remark, say
from sctop_client.cli.tables import fields, records, table
from sctop_client.payloads import Json
from sctop_core.results.outputs import Destination

_LABELS_SHOWN = 25


@click.command("score")
@click.argument("reference", metavar="REF")
@click.argument("file")
@click.option("--output", "-o", metavar="FILE", required=True, help="Where to write: .csv, .parquet or .h5ad.")
@options.scoring
@click.option("--percentile", is_flag=True, default=None, help="Add where each top score stands among control cells.")
@click.option("--adjusted", is_flag=True, default=None, help="Add the scores adjusted for depth.")
@click.option("--probabilities", is_flag=True, default=None, help="Add each type's probability.")
@options.query
@options.remote
@options.offline
@json_option
def score_command(
    reference: str, file: str, output: str, remote: bool, offline: bool, as_json: bool, **settings: Any
) -> None:
    """Score and label the cells of a file.

    The version is pulled and the cells are scored here, so they never leave this machine. A client without its `local`
    extra sends the file, as --remote does. A pinned version that is cached works with the registry down.
    """
    settings = chosen(settings)
    destination = Destination.choose(output, input_files(file, settings))
    with open_registry() as registry:
        if works_locally(file, remote, offline):
            basis = registry.pull(reference, offline=offline)
            summary = destination.write(basis.score_chunks(file, progress=registry.progress, **settings))
        else:
            summary = registry.score_to_file(reference, file, output, **settings)
    emit(summary, as_json, _show_summary)
    remark(summary["notes"])


def _show_summary(summary: Json) -> None:
    provenance, genes, origin, total = (summary[key] for key in ("provenance", "gene_report", "input", "cells"))
    things = f"groups of {summary['by']}" if summary["by"] else "cells"
    weakest = min(genes["predictivity"], key=genes["predictivity"].get)
    coverage = f"{genes['matched']:,} of the basis's {genes['basis_genes']:,} matched"
    if genes["missing"]:
        coverage += f", with {genes['predictivity'][weakest]:.0%} or more of each type's predictivity"
    fields(
        [
            ("scored", f"{total:,} {things} in {origin['name']} ({origin['matrix']}, {origin['kind']})"),
            ("version", f"{provenance['reference']} ({provenance['method']}, sha256:{provenance['digest'][:12]})"),
            ("genes", coverage),
            ("output", summary["output"]),
        ]
    )
    say()
    if summary["by"]:
        records(summary["first_groups"])
    else:
        _show_labels(summary)


def _show_labels(summary: Json) -> None:
    total = summary["cells"]
    counts = [*islice(summary["labels"].items(), _LABELS_SHOWN)]
    if others := [*summary["labels"].values()][_LABELS_SHOWN:]:
        counts.append((f"({len(others)} other types)", sum(others)))
    counts += [(f"({status})", count) for status, count in summary["statuses"].items() if status != "ok"]
    table(["label", "cells", " share"], ([label, count, f"{count / total:6.1%}"] for label, count in counts))
