"""Reading a file, whole or as a stream."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from streamsel.connectors.arff import limits, matrices, targets
from streamsel.connectors.arff.blocks import RowBlock, read_block
from streamsel.connectors.arff.choice import Choice, choose_labels
from streamsel.connectors.arff.data import ArffData
from streamsel.connectors.arff.header import Header, read_header
from streamsel.connectors.arff.values import Converter
from streamsel.connectors.tables.errors import check_limit, printable, show_some
from streamsel.connectors.tables.formats import FilePath
from streamsel.connectors.tables.names import LabelSpec, find
from streamsel.connectors.tables.replay import Row
from streamsel.connectors.tables.source import Progress, open_source
from streamsel.connectors.tables.text import Chunk, read_chunks
from streamsel.data.streams import Column, Labels
from streamsel.data.table import as_table
from streamsel.limits import MAX_ROWS

logger = logging.getLogger("streamsel.connectors.arff")


def read_arff(
    path: FilePath, labels: LabelSpec = None, *, encoding: str | None = None, progress: Progress | None = None
) -> ArffData:
    """Read a dense, sparse or mixed ARFF file, plain or compressed with gzip, bzip2, xz or zstd.

    Args:
        path: the file, or "-" for standard input.
        labels: names, a Mulan XML file, or a count, negative for last. By default the XML beside the
            file, else MEKA's `-C` in the relation, else the last attribute.
        encoding: of the text; UTF-8 by default.
        progress: called with the bytes read and the file's size, which is None for a pipe.

    Raises:
        ArffError: the content is broken, or the given labels do not fit it.
        OSError: the file cannot be opened.
    """
    with open_source(path, progress) as source:
        return parse_arff(source.file, path, read_chunks(source, encoding), labels)


def parse_arff(
    file: str, path: FilePath, chunks: Iterator[Chunk], labels: LabelSpec, ignore: Iterable[str] = ()
) -> ArffData:
    """Read the text of a file that is open already."""
    header, rest = read_header(file, chunks)
    choice = choose_labels(header, path, labels)
    ignored = [header.positions[name] for name in find(file, ignore, header.positions, "--ignore")] if ignore else []
    blocks = list(_read_blocks(header, len(choice.positions), chain([rest], chunks)))
    return _assemble(header, choice, ignored, blocks)


def iter_arff_columns(
    path: FilePath, labels: LabelSpec = None, *, encoding: str | None = None
) -> Iterator[Labels | Column]:
    """Replay a file as a column stream: the `Labels`, then a `Column` for each feature."""
    return _read_and_log(path, labels, encoding).columns()


def iter_arff_rows(
    path: FilePath,
    labels: LabelSpec = None,
    *,
    encoding: str | None = None,
    shuffle: bool = False,
    seed: int | None = 0,
) -> Iterator[Row]:
    """Replay a file as a row stream of river's `(x, y)`. Missing is None, and sparse rows omit zeros."""
    return _read_and_log(path, labels, encoding).rows(shuffle=shuffle, seed=seed)


def _read_and_log(path: FilePath, labels: LabelSpec, encoding: str | None) -> ArffData:
    data = read_arff(path, labels, encoding=encoding)
    if data.label_names:  # Otherwise the stream is about to be refused, with the reason.
        for notice in data.notices:
            logger.warning("%s: %s", printable(data.header.file), notice)
    return data


def _read_blocks(header: Header, label_count: int, chunks: Iterable[Chunk]) -> Iterator[RowBlock]:
    converter, rows = Converter(header), 0
    for chunk in chunks:
        block = read_block(chunk, len(header.names), converter)
        rows += block.rows
        line = chunk.first_line + chunk.lines - 1
        check_limit(header.file, line, "rows", rows, MAX_ROWS)
        check_limit(header.file, line, "rows x labels", rows * label_count, limits.MAX_LABEL_CELLS)
        if block.rows:
            yield block


def _assemble(header: Header, choice: Choice, ignored: list[int], blocks: list[RowBlock]) -> ArffData:
    distinct, width = set(header.types), len(header.types)
    usable = np.fromiter(map({kind for kind in distinct if kind.usable}.__contains__, header.types), bool)
    categorical = np.fromiter(map({kind for kind in distinct if kind.categorical}.__contains__, header.types), bool)
    labels = np.array(choice.positions, np.intp)
    features = np.flatnonzero(usable & ~np.isin(np.arange(width), choice.positions + ignored))
    names = [header.names[position] for position in features.tolist()]
    usable[ignored] = True  # They need no notice.
    weights = matrices.join_weights(blocks)
    X, Y = matrices.join_blocks(blocks, width, features, labels)
    targets.flip_reversed(Y, [header.types[position] for position in choice.positions])
    return ArffData(
        table=as_table(X, names, categorical[features]),
        label_matrix=Y,
        feature_names=names,
        label_names=[header.names[position] for position in choice.positions],
        weights=weights,
        relation=header.relation,
        label_source=choice.source,
        notices=list(_notices(header, choice, np.flatnonzero(~usable).tolist(), weights is not None)),
        file=header.file,
        format="arff",
        header=header,
        choice=choice,
    )


def _notices(header: Header, choice: Choice, left_out: list[int], weighted: bool) -> Iterator[str]:
    for kind in ("string", "date", "relational"):
        if names := [header.names[position] for position in left_out if header.types[position].kind == kind]:
            yield f"{kind} attributes are left out of the features: {show_some(names)}"
    if weighted:
        yield "instance weights are ignored in selection: every row counts once"
    unclear = [header.names[at] for at in choice.positions if targets.is_unclear(header.types[at])]
    if unclear and len(choice.positions) > 1:
        yield f"the second declared value is taken as true for the labels {show_some(unclear)}"
    yield from choice.notices
