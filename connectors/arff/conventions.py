"""How a file names its labels: Mulan's XML beside it, or MEKA's `-C` in the relation."""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

from streamsel.connectors.arff.errors import ArffError
from streamsel.connectors.tables.formats import FilePath

_COUNT = re.compile(r"(?<![^\s:])-[Cc]\s+(-?[0-9]{1,18})(?![0-9]|\.[0-9])")
_SUFFIXES = re.compile(r"(\.arff)?(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_SPLIT = re.compile(r"[-_.](train|test|valid|validation)[0-9]*$", re.IGNORECASE)


def meka_count(relation: str) -> int:
    """Return the label count in a relation's name, negative for last, or 0 if it has none."""
    match = _COUNT.search(relation)
    return int(match[1]) if match else 0


def with_meka_count(relation: str, count: int) -> str:
    """Return a relation's name with this label count in place of its own."""
    renamed, found = _COUNT.subn(f"-C {count}", relation, count=1)
    return renamed if found else f"{relation}{'' if ':' in relation else ':'} -C {count}"


def xml_beside(path: FilePath) -> Path | None:
    """Find NAME.xml for NAME.arff, NAME.arff.xz or NAME-train.arff."""
    if path == "-":
        return None
    file = Path(path)
    stem = _SUFFIXES.sub("", file.name, count=1)
    candidates = (file.parent / f"{name}.{end}" for name in (stem, _SPLIT.sub("", stem)) for end in ("xml", "XML"))
    return next((xml for xml in candidates if xml != file and os.path.isfile(xml)), None)


def read_xml(path: FilePath) -> list[str]:
    """Return the label names in a Mulan XML file, at every depth of its hierarchy."""
    file = os.fspath(path)
    try:
        root = ElementTree.parse(file).getroot()
    except ElementTree.ParseError as error:
        raise ArffError(file, error.position[0], f"the label file is not valid XML: {error}") from None
    except (LookupError, ValueError) as error:
        raise ArffError(file, 1, f"the label file cannot be decoded; save it as UTF-8: {error}") from None
    labels = [node.get("name") for node in root.iter() if node.tag.rpartition("}")[2] == "label"]
    if not labels or None in labels:
        raise ArffError(file, None, 'not a Mulan label file: each label needs a <label name="..."/>')
    return [name for name in dict.fromkeys(labels) if name is not None]
