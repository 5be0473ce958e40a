from typing import Any

import click

from sctop_client import Registry
from sctop_client.cli.frame import emit, json_option, note, progress_bar, say
from sctop_client.cli.tables import heading, table
from sctop_client.cli.views import show_figures
from sctop_client.config import sctop_home


@click.command()
@click.option("--serve/--no-serve", default=True, help="Serve the demo's catalogue afterwards, as it does by default.")
@click.option("--port", type=click.IntRange(0, 65535), help="By default 8000, or any free one if that is in use.")
@json_option
def demo(serve: bool, port: int | None, as_json: bool) -> None:
    """Build, curate and score a pancreas basis, in a registry apart from your own."""
    from sctop_service import serving
    from sctop_service.demo.filling import fill
    from sctop_service.objects import disk_errors
    from sctop_service.settings import Settings

    home = sctop_home() / "demo"
    with disk_errors():
        home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it may become the user's own, private registry
    note(f"Building the demo's registry in {home}. The first run also compiles the kernels, so it takes longer.")
    with progress_bar() as bar, Registry(home=home, progress=bar) as registry:
        outcome = fill(registry)
    emit({**outcome, "home": str(home)}, as_json, _show)
    if serve:
        serving.serve(Settings.embedded(home), port=port, as_json=as_json)


def _show(outcome: dict[str, Any]) -> None:
    version, curated, query = outcome["version"], outcome["curated"], outcome["query"]
    heading(f"{version['reference']}: {version['n_types']} types from three donors of Baron et al. 2016")
    show_figures(version["metrics"])
    heading(f"A fourth donor, scored with {version['reference']}")
    rows = ([row["type"], row["cells"], row["agreeing"], row["flagged"]] for row in query["types"])
    table(["authors' label", "cells", "best type agrees", "flagged as doubtful"], rows)
    say(f"Agreement with the authors' labels: {query['agreement']:.1%} of {query['cells']:,} cells")
    heading(f"{curated['reference']}: the two stellate states merged")
    say(f"top-1 {curated['top1']:.3f}, macro-F1 {curated['f1_macro']:.3f}")
    say(f"\nTo use the command on this registry, set SCTOP_HOME to {outcome['home']}")
