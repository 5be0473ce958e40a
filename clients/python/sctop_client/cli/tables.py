"""Tables for the terminal. Cells are never read as markup, and a pipe gets whole lines."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import click

from sctop_client.cli.frame import plain

_LONGEST_WORD = 45


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns of numbers are aligned right."""
    from rich.table import Table

    rows = list(rows)
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for position, header in enumerate(headers):
        numeric = any(type(row[position]) in (int, float) for row in rows)
        texts = [cell(row[position]) for row in rows]
        is_word = all(" " not in text and len(text) <= _LONGEST_WORD for text in texts)  # an id stays whole, to copy
        grid.add_column(plain(header), justify="right" if numeric else "left", no_wrap=is_word, overflow="fold")
    for row in rows:
        grid.add_row(*map(cell, row))
    _print(grid)


def records(entries: Sequence[Mapping[str, object]]) -> None:
    table([*entries[0]] if entries else [], ([*entry.values()] for entry in entries))


def fields(pairs: Iterable[tuple[str, object]]) -> None:
    """Names and values, leaving out those that have no value."""
    from rich.table import Table

    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in pairs:
        if value not in (None, "", [], {}):
            grid.add_row(plain(name), cell(value))
    _print(grid)


def heading(text: str) -> None:
    click.secho(f"\n{plain(text)}", bold=True, underline=True)


def cell(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.2e}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
        case list():
            return ", ".join(map(cell, value))
        case dict():
            return "; ".join(f"{plain(key)}: {cell(item)}" for key, item in value.items())
    return plain(value)


def shorten(text: str, width: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def moment(timestamp: str | None) -> str | None:
    """An ISO time as the local clock shows it."""
    return timestamp and f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}"


def _print(grid: Any) -> None:
    from rich.console import Console

    width = None if sys.stdout.isatty() else 100_000
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as captured:
        console.print(grid)
    for line in captured.get().splitlines():
        click.echo(line.rstrip())
