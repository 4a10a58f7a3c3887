"""Reading the input file, and saying what was read."""

from argparse import Namespace
from collections.abc import Hashable, Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from streamsel.cli.progress import progress_bar
from streamsel.cli.text import counted, listed, notice
from streamsel.connectors.tables.names import interpret

if TYPE_CHECKING:
    from streamsel.connectors import TableData


CSV_OPTIONS = "separator", "decimal", "skip_rows", "date_format", "missing"


def input_paths(args: Namespace) -> list[str | Path]:
    """Return the file, and the XML files that name its labels."""
    from streamsel.connectors.arff.conventions import xml_beside

    xmls = [*map(interpret, args.labels or ()), xml_beside(args.file)]
    return [args.file, *(xml for xml in xmls if isinstance(xml, Path))]


def read_input(args: Namespace) -> TableData:
    """Read the file that `options.add_input` describes, and pass its notices on."""
    from streamsel.connectors import read_table

    # Several words are names as they stand. What one word means depends on the file's columns.
    labels, ignore = (words[0] if words and len(words) == 1 else words for words in (args.labels, args.ignore))
    options = {name: getattr(args, name) for name in CSV_OPTIONS}
    with progress_bar("Reading") as report:
        data = read_table(args.file, labels, ignore=ignore or (), encoding=args.encoding, progress=report, **options)
    if data.label_names:  # Otherwise the file is about to be refused, with the reason.
        for line in data.notices:
            notice(line)
    return data


def describe(data: TableData, rows_left_out: int, identifiers: Sequence[Hashable] = (), *, numeric: bool) -> list[str]:
    """Say how large the data is, which labels were taken and from where, and how columns and rows were used."""
    rows, features = data.table.rows, data.table.width
    names: Sequence[Hashable] = data.label_names
    noun = "target" if numeric else "label"
    lines = [
        f"{counted(rows, 'row')}, {counted(features, 'feature')}.",
        f"{counted(len(names), noun)} ({data.label_source}): {listed(names)}",
    ]
    unused = set(identifiers)
    if categories := [name for name in compress(data.feature_names, data.categorical) if name not in unused]:
        lines.append(f"Taken as categories: {listed(categories)}.")
    if identifiers:
        lines.append(f"Left out as identifiers: {listed(identifiers)}.")
    if rows_left_out:
        lines.append(f"Left out {counted(rows_left_out, 'row')} with a missing {noun}.")
    return lines
