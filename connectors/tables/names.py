"""Which columns the user means."""

import os
import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path

from streamsel.connectors.tables.errors import TableError, show, show_some
from streamsel.connectors.tables.formats import FilePath

type LabelSpec = Iterable[str] | FilePath | int | None

CLASS_NAME = re.compile(r"(?<![a-z])(class|label|target|outcome|y)(?![a-z])[^0-9]*$")


def interpret(word: str) -> list[str] | Path | int:
    """Read one word that names labels: a count, a Mulan XML file, or names with commas between them."""
    if re.fullmatch(r"[-+]?[0-9]{1,18}", word):
        return int(word)
    return Path(word) if word.lower().endswith(".xml") else _listed(word)


def find(file: str, wanted: Iterable[str], names: Collection[str], option: str) -> list[str]:
    """Return the columns that `option` names. Letter case matters only between columns that differ by it alone."""
    if isinstance(wanted, str):
        wanted = [wanted] if _matches(wanted, names) else _listed(wanted)
    found, known = [], set(names)
    for name in map(str, wanted):
        matches = [name] if name in known else _matches(name, names)
        if len(matches) != 1:
            folded = {column.casefold(): column for column in names}
            close = matches or [folded[key] for key in get_close_matches(name.casefold(), folded)]
            hint = f"did you mean {show_some(close)}?" if close else _likely(names)
            raise TableError(file, None, f"no column is named {show(name)} ({option}); {hint}")
        found += matches
    return list(dict.fromkeys(found))


def find_labels(file: str, labels: LabelSpec, names: list[str]) -> tuple[list[str], str]:
    """Return a table's labels, and their source in words. A column's own name comes before any other reading."""
    if isinstance(labels, str) and not _matches(labels, names):
        word, labels = labels, interpret(labels)
        if isinstance(labels, int) and not 0 < abs(labels) < len(names):
            labels = [word]
    source = "as given"
    if isinstance(labels, os.PathLike):
        from streamsel.connectors.arff.conventions import read_xml

        source, labels = f"from {os.path.basename(labels)}", read_xml(labels)
    elif labels is not None and not isinstance(labels, Iterable):
        if abs(labels) > len(names):
            raise TableError(file, None, f"{abs(labels):,} labels, but {len(names):,} columns")
        source, labels = counted_source(labels), names[labels:] if labels < 0 else names[:labels]
    if labels is None or not (found := find(file, labels, names, "--labels")):
        raise TableError(file, None, f"name the columns to predict with --labels (labels= in Python); {_likely(names)}")
    return found, source


def counted_source(count: int) -> str:
    """Say which labels a count names."""
    return f"the {'first' if count > 0 else 'last'} {abs(count):,}, as given"


def _listed(word: str) -> list[str]:
    return [name.strip() for name in word.split(",") if name.strip()]


def _matches(wanted: str, names: Collection[str]) -> list[str]:
    key = wanted.strip().casefold()
    return [wanted] if wanted in names else [name for name in names if name.strip().casefold() == key]


def _likely(names: Collection[str]) -> str:
    """Those named like a target, then the last and the first, where tables keep it."""
    every = list(names)
    likely = [name for name in every if CLASS_NAME.search(name[-100:].lower())][:3] + every[:-4:-1] + every[:2]
    return f"likely columns: {show_some(list(dict.fromkeys(likely)), 8)}"
