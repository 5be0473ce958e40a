"""What every command shares. Results go to stdout; notes and progress go to stderr."""

import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from sctop_client import Registry
from sctop_client.payloads import Progress

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

# Control characters act on a terminal, and direction overrides make text read as something else.
_ACTIVE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """Text from a file or another user, with what would act on the terminal spelt out."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], str(text).replace("\r\n", "\n"))


def say(text: str = "") -> None:
    click.echo(plain(text))


def note(text: str) -> None:
    click.echo(plain(text), file=sys.stderr)


def remark(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        logging.getLogger("sctop_client").warning("%s", sentence)


def emit(data: object, as_json: bool, render: Callable[[Any], None]) -> None:
    if as_json:
        click.echo(json.dumps(data, indent=2))
    else:
        render(data)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One bar for whatever stage is running. It appears at the first report, and only on a terminal."""
    with ExitStack() as stack:
        bar: Any = None

        def report(stage: str, fraction: float) -> None:
            nonlocal bar
            if bar is None:
                bar = stack.enter_context(_new_bar())
            bar.update(bar.task_ids[0], description=plain(stage), completed=fraction)

        yield report if sys.stderr.isatty() else lambda stage, fraction: None


@contextmanager
def open_registry() -> Iterator[Registry]:
    """Print results after this block, when the bar has gone."""
    url = (click.get_current_context().find_root().obj or {}).get("url")
    with progress_bar() as progress, Registry(url, progress=progress) as registry:
        yield registry


def _new_bar() -> Any:
    from rich import progress
    from rich.console import Console

    stage = progress.TextColumn("{task.description}", markup=False)
    columns = stage, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=1)
    return bar
