"""Reading the input file, and saying what was read."""

import re
from argparse import Namespace
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from streamsel.cli.progress import progress_bar
from streamsel.cli.text import counted, listed, notice

if TYPE_CHECKING:
    from streamsel.connectors import ArffData


def label_choice(words: list[str] | None) -> list[str] | Path | int | None:
    """Interpret `--labels`. Several words are names as they stand; one may be a comma-separated list."""
    if words is None or len(words) > 1:
        return words
    if re.fullmatch(r"[-+]?[0-9]+", words[0]):
        return int(words[0])
    if words[0].lower().endswith(".xml"):
        return Path(words[0])
    return [name.strip() for name in words[0].split(",") if name.strip()]


def input_paths(args: Namespace) -> list[str | Path]:
    """Return the file, and the XML files that name its labels."""
    from streamsel.connectors.arff.conventions import xml_beside

    return [args.file, *(xml for xml in (label_choice(args.labels), xml_beside(args.file)) if isinstance(xml, Path))]


def read_input(args: Namespace) -> ArffData:
    """Read the file that `options.add_input` describes, and pass its notices on."""
    from streamsel.connectors import read_arff

    with progress_bar("Reading") as report:
        data = read_arff(args.file, label_choice(args.labels), encoding=args.encoding, progress=report)
    if data.label_names:  # Otherwise the file is about to be refused, with the reason.
        for line in data.notices:
            notice(line)
    return data


def describe(data: ArffData, rows_left_out: int) -> list[str]:
    """Say how large the data is, which labels were taken and from where, and which rows were not used."""
    rows, features = data.X.shape
    names: Sequence[Hashable] = data.label_names
    lines = [
        f"{counted(rows, 'row')}, {counted(features, 'feature')}.",
        f"{counted(len(names), 'label')} ({data.label_source}): {listed(names)}",
    ]
    if rows_left_out:
        lines.append(f"Left out {counted(rows_left_out, 'row')} with a missing label.")
    return lines
