"""Writing chosen features and the labels as a new file."""

import bz2
import gzip
import lzma
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from streamsel.connectors.arff import conventions, targets
from streamsel.connectors.arff.data import ArffData
from streamsel.connectors.arff.errors import ArffError, show_some
from streamsel.connectors.arff.header import Type
from streamsel.connectors.arff.source import FilePath
from streamsel.connectors.arff.words import quote
from streamsel.data.streams import Array
from streamsel.files import atomic_write

BATCH_CELLS = 1 << 17
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    # Without a name or a time, the same data gives the same bytes.
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0),
    ".bz2": partial(bz2.open, mode="wb"),
    ".xz": partial(lzma.open, mode="wb"),
}
_SPECIAL = {"nan": "?", "inf": "Infinity", "-inf": "-Infinity"}


def write_arff(path: FilePath, data: ArffData, features: Iterable[str] | None = None) -> None:
    """Write the named features, all by default, in the order given, and then the labels.

    The file appears whole or not at all, and names its labels with MEKA's `-C`. A name that ends in
    .gz, .bz2 or .xz is compressed, and "-" is standard output.
    """
    if data.choice.problem and not data.label_names:
        raise ArffError(*data.choice.problem.args)
    columns = _columns(data, features)
    _check_xml_beside(path, data.label_names)
    names = [data.feature_names[column] for column in columns] + data.label_names
    pieces = (text.encode() for text in chain([_header(data, names)], _body(data, columns, data.types(names))))
    if path == "-":
        sys.stdout.flush()
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
        return
    compress = _COMPRESSORS.get(Path(path).suffix.lower(), nullcontext)
    with atomic_write(path) as file, compress(file) as stream:
        stream.writelines(pieces)


def _columns(data: ArffData, features: Iterable[str] | None) -> list[int]:
    positions = {name: column for column, name in enumerate(data.feature_names)}
    if features is None:
        return list(positions.values())
    names = [features] if isinstance(features, str) else list(dict.fromkeys(features))
    if unknown := [str(name) for name in names if name not in positions]:
        raise ArffError(data.header.file, None, f"no feature is named {show_some(unknown)}")
    return [positions[name] for name in names]


def _check_xml_beside(path: FilePath, labels: list[str]) -> None:
    xml = conventions.xml_beside(path)
    if xml and set(conventions.read_xml(xml)) != set(labels):
        cause = f"{xml.name} beside it names other labels, and would be read in place of these"
        raise ArffError(os.fspath(path), None, f"{cause}; remove it or write to another name")


def _header(data: ArffData, names: list[str]) -> str:
    relation = conventions.with_meka_count(data.relation, -len(data.label_names))
    pairs = zip(names, data.types(names), strict=True)
    attributes = "".join(f"@attribute {quote(name)} {declared.declaration}\n" for name, declared in pairs)
    return f"@relation {quote(relation)}\n\n{attributes}\n@data\n"


def _body(data: ArffData, columns: list[int], types: list[Type]) -> Iterator[str]:
    spelled = {declared: [quote(level) for level in declared.levels] for declared in set(types)}
    levels = [spelled[declared] for declared in types]
    label_types, dense = data.types(data.label_names), isinstance(data.X, np.ndarray)
    X = data.X if dense else data.X[:, columns].tocsr()
    row_cells = len(types) if dense else X.nnz // max(X.shape[0], 1) + len(label_types)
    step = max(BATCH_CELLS // row_cells, 1)
    for start in range(0, len(data.Y), step):
        batch = slice(start, start + step)
        Y = data.Y[batch].astype(float)
        targets.flip_reversed(Y, label_types)
        rows = _dense_rows(X[batch, columns], Y, levels) if dense else _sparse_rows(X[batch], Y, levels)
        if data.weights is not None:
            pairs = zip(rows, data.weights[batch].tolist(), strict=True)
            rows = [row if weight == 1 else f"{row},{{{_spell(weight, [])}}}" for row, weight in pairs]
        yield "\n".join(rows) + "\n"


def _dense_rows(X: Array, Y: Array, levels: list[list[str]]) -> list[str]:
    return [",".join(map(_spell, row, levels, strict=False)) for row in np.hstack([X, Y]).tolist()]


def _sparse_rows(X: Any, Y: Array, levels: list[list[str]]) -> list[str]:
    from scipy import sparse

    table: Any = sparse.hstack([X, sparse.csr_array(Y)], format="csr")
    table.sort_indices()
    pairs = zip(table.indices.tolist(), table.data.tolist(), strict=True)
    cells = [f"{column} {_spell(value, levels[column])}" for column, value in pairs]
    return ["{" + ",".join(cells[start:end]) + "}" for start, end in pairwise(table.indptr.tolist())]


def _spell(value: float, levels: list[str]) -> str:
    if levels and value == value:
        return levels[int(value)]
    text = repr(value)
    return _SPECIAL.get(text) or text.removesuffix(".0")
