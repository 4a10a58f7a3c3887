"""Reading a file, whole or as a stream."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from streamsel.connectors.arff import limits, matrices, targets
from streamsel.connectors.arff.blocks import RowBlock, read_block
from streamsel.connectors.arff.choice import Choice, choose_labels
from streamsel.connectors.arff.data import ArffData
from streamsel.connectors.arff.errors import ArffError
from streamsel.connectors.arff.header import Header, read_header
from streamsel.connectors.arff.values import Converter
from streamsel.connectors.tables.errors import check_limit, printable, show, show_some
from streamsel.connectors.tables.formats import FilePath
from streamsel.connectors.tables.limits import Room
from streamsel.connectors.tables.names import LabelSpec, find
from streamsel.connectors.tables.replay import Row
from streamsel.connectors.tables.roles import Roles, are_weights, find_roles, other_uses, read_roles
from streamsel.connectors.tables.source import Progress, open_source
from streamsel.connectors.tables.text import Chunk, read_chunks
from streamsel.data.streams import Array, Column, Labels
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
    file: str,
    path: FilePath,
    chunks: Iterator[Chunk],
    labels: LabelSpec,
    ignore: Iterable[str] = (),
    wanted: Mapping[str, str | None] = {},
) -> ArffData:
    """Read the text of a file that is open already."""
    header, rest = read_header(file, chunks)
    choice = choose_labels(header, path, labels)
    label_names = [header.names[position] for position in choice.positions]
    roles = find_roles(file, wanted, header.positions, label_names)
    others = other_uses(label_names, roles, find(file, ignore, header.positions, "--ignore") if ignore else [])
    converter = Converter(header, _texts(header, roles))
    blocks = list(_read_blocks(header, converter, len(choice.positions), chain([rest], chunks)))
    for position, found in converter.found.items():
        header.types[position] = replace(header.types[position], levels=tuple(found))
    return _assemble(header, choice, roles, others, blocks)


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
        unweighted = ["instance weights are not part of the stream: every row counts once"] * (data.weights is not None)
        for notice in data.notices + unweighted:
            logger.warning("%s: %s", printable(data.header.file), notice)
    return data


def _texts(header: Header, roles: Roles) -> Iterator[int]:
    """Yield the string and date attributes whose values are needed after all."""
    for role, name in roles.items():
        if (declared := header.types[at := header.positions[name]]).kind == "relational":
            raise ArffError(header.file, header.lines[at], f"{show(name)} is relational, so it cannot be --{role}")
        if not declared.usable:
            yield at


def _read_blocks(header: Header, converter: Converter, label_count: int, chunks: Iterable[Chunk]) -> Iterator[RowBlock]:
    rows, held, room = 0, 0, Room(header.file)
    for chunk in chunks:
        block = read_block(chunk, len(header.names), converter)
        rows += block.rows
        line = chunk.first_line + chunk.lines - 1
        check_limit(header.file, line, "rows", rows, MAX_ROWS)
        check_limit(header.file, line, "rows x labels", rows * label_count, limits.MAX_LABEL_CELLS)
        held += sum(array.nbytes for array in (block.values, block.columns) if array is not None)
        room.check(line, held)  # Joining the blocks copies them.
        if block.rows:
            yield block


def _assemble(header: Header, choice: Choice, roles: Roles, others: dict[str, str], blocks: list[RowBlock]) -> ArffData:
    distinct, width = set(header.types), len(header.types)
    usable = np.fromiter(map({kind for kind in distinct if kind.usable}.__contains__, header.types), bool)
    categorical = np.fromiter(map({kind for kind in distinct if kind.categorical}.__contains__, header.types), bool)
    role_names, named = list(dict.fromkeys(roles.values())), [header.positions[name] for name in others]
    features = np.flatnonzero(usable & ~np.isin(np.arange(width), named))
    names = [header.names[position] for position in features.tolist()]
    usable[named] = True  # They need no notice.
    left_out = {header.names[at]: header.types[at].kind for at in np.flatnonzero(~usable).tolist()}
    weights = matrices.join_weights(blocks)
    beside = np.array(choice.positions + [header.positions[name] for name in role_names], np.intp)
    X, rest = matrices.join_blocks(blocks, width, features, beside)
    Y, role_matrix = np.hsplit(rest, [len(choice.positions)])
    role_values = dict(zip(role_names, role_matrix.T.astype(float), strict=True))
    targets.flip_reversed(Y, [header.types[position] for position in choice.positions])
    return ArffData(
        table=as_table(X, names, categorical[features]),
        label_matrix=Y,
        feature_names=names,
        label_names=[header.names[position] for position in choice.positions],
        **_about_rows(header, roles, role_values, weights),
        roles=roles,
        role_values=role_values,
        instance_weights=weights,
        other_columns=others | {name: f"is a {kind} attribute" for name, kind in left_out.items()},
        relation=header.relation,
        label_source=choice.source,
        notices=list(_notices(header, choice, left_out, None if weights is None else roles.get("weights"))),
        file=header.file,
        format="arff",
        header=header,
        choice=choice,
    )


def _about_rows(header: Header, roles: Roles, values: dict[str, Array], weights: Array | None) -> dict[str, Any]:
    """Return the rows' weights, groups and times. A column of weights takes the place of the instance weights."""
    if weights is not None and "weights" not in roles and not (sound := are_weights(weights)).all():
        row = int(sound.argmin())
        cause = f"the instance weight of row {row + 1:,} is {weights[row]:g}; it must be a finite number from 0 up"
        raise ArffError(header.file, None, cause)
    if not roles:
        return {"weights": weights}
    from streamsel.connectors.arff.frames import to_column  # It loads polars.

    cells = {name: to_column(column, header.types[header.positions[name]]) for name, column in values.items()}
    return {"weights": weights} | read_roles(header.file, roles, cells.__getitem__)


def _notices(header: Header, choice: Choice, left_out: dict[str, str], other_weights: str | None) -> Iterator[str]:
    for kind in ("string", "date", "relational"):
        if names := [name for name in left_out if left_out[name] == kind]:
            yield f"{kind} attributes are left out of the features: {show_some(names)}"
    if other_weights:
        yield f"the weights in {show(other_weights)} take the place of the instance weights"
    unclear = [header.names[at] for at in choice.positions if targets.is_unclear(header.types[at])]
    if unclear and len(choice.positions) > 1:
        yield f"the second declared value is taken as true for the labels {show_some(unclear)}"
    yield from choice.notices
