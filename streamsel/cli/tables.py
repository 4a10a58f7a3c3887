"""Tables for a terminal. Every cell is text, never markup."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from streamsel.cli.text import printable


def cell(value: object, style: str = "") -> Text:
    """Return `value` as literal text."""
    return Text(printable(value), style=style)


def words(title: str) -> Column:
    """Return a column that wraps, so that nothing is cut off."""
    return Column(title, overflow="fold")


def figures(title: str) -> Column:
    """Return a column of numbers."""
    return Column(title, justify="right", no_wrap=True)


def print_table(columns: Sequence[Column], rows: Iterable[Sequence[object]]) -> None:
    """Print a table that fits the terminal, between blank lines."""
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(value if isinstance(value, Text) else cell(value) for value in row))
    console = Console()
    # Written here and not by rich, which would make its own exit on a closed pipe.
    with console.capture() as drawn:
        console.print(table)
    sys.stdout.write("".join(f"{line.rstrip()}\n" for line in ["", *drawn.get().splitlines(), ""]))
