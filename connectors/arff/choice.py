"""Which attributes are the labels."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from numbers import Integral
from pathlib import Path

from streamsel.connectors.arff import conventions
from streamsel.connectors.arff.errors import ArffError
from streamsel.connectors.arff.header import Header, Type
from streamsel.connectors.arff.targets import HOW_TO_NAME, is_flag
from streamsel.connectors.tables.errors import check_limit, printable, show, show_some
from streamsel.connectors.tables.formats import FilePath
from streamsel.connectors.tables.names import CLASS_NAME, LabelSpec, counted_source
from streamsel.limits import MAX_LABELS

_STEM = re.compile(r"[^\W\d_]*")


@dataclass
class Choice:
    """The labels' positions and their source in words. A `problem` is raised when they are asked for."""

    positions: list[int]
    source: str
    problem: ArffError | None = None
    notices: list[str] = field(default_factory=list)


def choose_labels(header: Header, path: FilePath, labels: LabelSpec) -> Choice:
    """Take the given labels, else the XML beside the file, else MEKA's count, else the last attribute."""
    if labels is not None:
        return _checked(header, _given(header, labels))
    xml = conventions.xml_beside(path)
    names = conventions.read_xml(xml) if xml else []
    try:
        return _checked(header, _from_xml(header, xml, names) if xml else _from_header(header))
    except ArffError as problem:  # The file itself is sound, so it is still read.
        return Choice([], "none found", problem, [printable(f"no labels: {problem.cause}")])


def _given(header: Header, labels: Iterable[str] | FilePath | int) -> Choice:
    if isinstance(labels, int | Integral):
        count = int(labels)
        return Choice(_counted(header, count, None), counted_source(count))
    if isinstance(labels, str) and (labels in header.positions or not _is_xml(labels)):
        labels = [labels]
    if isinstance(labels, str | os.PathLike):
        return _from_xml(header, Path(labels), conventions.read_xml(labels))
    return Choice(_named(header, list(dict.fromkeys(map(str, labels))), "as given"), "as given")


def _is_xml(text: str) -> bool:
    return text.lower().endswith(".xml") or os.path.exists(text)


def _from_xml(header: Header, xml: Path, names: list[str]) -> Choice:
    source = printable(f"from {xml.name}")
    return Choice(sorted(_named(header, names, source)), source)


def _from_header(header: Header) -> Choice:
    if count := conventions.meka_count(header.relation):
        return Choice(_counted(header, count, header.relation_line), f"from -C {count} in the relation")
    choice = Choice([len(header.names) - 1], "the last attribute")
    if not CLASS_NAME.search(header.names[-1][-100:].lower()):
        _doubt(header, choice)
    return choice


def _named(header: Header, names: list[str], source: str) -> list[int]:
    if unknown := [name for name in names if name not in header.positions]:
        cause = f"no attribute is named {show_some(unknown)} (labels {source}); {HOW_TO_NAME}"
        raise ArffError(header.file, None, cause)
    return [header.positions[name] for name in names]


def _counted(header: Header, count: int, line: int | None) -> list[int]:
    width = len(header.names)
    if abs(count) > width:
        raise ArffError(header.file, line, f"{abs(count):,} labels, but {width:,} attributes; {HOW_TO_NAME}")
    return list(range(count) if count > 0 else range(width + count, width))


def _checked(header: Header, choice: Choice) -> Choice:
    if not choice.positions:
        raise ArffError(header.file, None, f"at least one label is needed; {HOW_TO_NAME}")
    check_limit(header.file, None, "labels", len(choice.positions), MAX_LABELS)
    for position in choice.positions:
        if not (declared := header.types[position]).usable:
            name = show(header.names[position])
            cause = f"{name} ({choice.source}) is a {declared.kind} attribute and cannot be a label"
            raise ArffError(header.file, header.lines[position], f"{cause}; {HOW_TO_NAME}")
    return choice


def _doubt(header: Header, choice: Choice) -> None:
    """Refuse the last attribute if it plainly is one of several labels; remark on it if it may be."""
    width, trailing = len(header.names), _count_flags(reversed(header.types))
    stem = _stem(header.names[-1])
    alike = sum(1 for _ in takewhile(lambda name: _stem(name) == stem, reversed(header.names)))
    # Names such as tag1, tag2 mark labels out even among 0/1 features, unless every name is like that.
    family = min(alike, trailing) if stem and alike < width else 0
    if family >= 2 or 3 <= trailing < width:
        count = trailing if trailing < width else family
        cause = (
            f"the last {count:,} attributes look like labels, but nothing names them; if they are, pass "
            f"--labels=-{count} (labels=-{count} in Python), or -1 for the last alone, "
            "or names, or a Mulan XML file"
        )
        choice.problem = ArffError(header.file, header.lines[-count], cause)
    elif trailing >= 2 or _count_flags(header.types) >= 3:
        choice.notices.append(
            f"only the last attribute, {show(header.names[-1])}, is taken as a label; "
            f"if other 0/1 attributes are labels, {HOW_TO_NAME}"
        )


def _count_flags(types: Iterable[Type]) -> int:
    return sum(1 for _ in takewhile(is_flag, types))


def _stem(name: str) -> str:
    match = _STEM.match(name)
    return match[0] if match else ""
