"""A block means what its columns mean one by one, to a reader and to the service."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from office import Office
from scipy import sparse

from streamsel.connectors.messages.codec import decode, encode
from streamsel.connectors.messages.intake import Intake
from streamsel.connectors.messages.items import ColumnItems
from streamsel.connectors.messages.schema import FeatureBlock, Features, MessageError, Vector
from streamsel.connectors.messages.writing import Writer
from streamsel.data.table import as_table
from streamsel.service import runner
from streamsel.service.turns import at_once

ROWS, WIDTH = 400, 600
X = sparse.random_array((ROWS, WIDTH), density=0.2, format="csc", rng=np.random.default_rng(0))
OPENING = Writer().opening(X[:, [3, 200, 599]].toarray() > 0, k=5, decisions="all")


def block(names, starts, rows, values=None, length=ROWS):
    starts, rows = (np.array(numbers, "<u4").tobytes() for numbers in (starts, rows))
    values = None if values is None else np.array(values, "<f8").tobytes()
    return FeatureBlock(v=1, names=names, length=length, starts=starts, rows=rows, values=values)


def read(*messages):
    items = ColumnItems(OPENING, Intake.of(OPENING))
    try:
        return [(name, x.toarray().tobytes()) for it in messages for name, x in items.of(decode(encode(it)))]
    except MessageError as error:
        return str(error)


def served(*messages):
    office = Office()
    for message in OPENING, *messages:
        office.send(encode(message))
    office.commit()
    return office


def outcome(office):
    return office.selection(), [it for it in office.said["decisions"] if it["type"] == "decision"]


@pytest.mark.parametrize(("matrix", "names"), [(X, None), (X > 0, [f"é{at}" for at in range(WIDTH)])])
def test_blocks_give_what_columns_do_and_repeats_are_passed_over(matrix, names):
    writer, table = Writer(), as_table(matrix, names)
    columns = list(writer.batches(map(writer.vector, table.keys, table.columns(), strict=True)))
    blocks = [next(writer.blocks(table, 300, "file")), *writer.blocks(table, 256, "file")]
    assert read(*blocks) == read(*columns)
    (record, decisions), (expected, expected_decisions) = outcome(served(*blocks)), outcome(served(*columns))
    assert record["seen"] == WIDTH
    assert (record["selected"], decisions) == (expected["selected"], expected_decisions)
    assert record["view"]["responses"] == expected["view"]["responses"]


def test_blocks_and_columns_keep_their_order_when_they_wait_together():
    writer, messages = Writer(), []
    for at in range(0, WIDTH, 20):
        table = as_table(X[:, at : at + 20])
        vectors = [replace(writer.vector(0, column), name=None) for column in table.columns()]
        messages += writer.blocks(table) if at % 80 else writer.batches(vectors)
    whole = list(writer.blocks(as_table(X)))
    assert read(*messages) == read(*whole)
    assert outcome(served(*messages))[1] == outcome(served(*whole))[1]


@pytest.mark.parametrize("rows", [[7, 5], [5, 5], [5, ROWS], [5, 2**32 - 1]])
def test_many_sparse_columns_are_read_as_each_would_be(rows):
    columns = [Vector(name=at, rows=np.array([at, 99], "<u4").tobytes()) for at in range(30)]
    columns[20].rows, columns[20].values = np.array(rows, "<u4").tobytes(), np.array([2.0, 3.0]).tobytes()
    assert read(Features(v=1, columns=columns)) == read(*(Features(v=1, columns=[column]) for column in columns))


def test_a_new_owner_goes_on_in_the_middle_of_a_block(monkeypatch):
    (whole,) = Writer().blocks(as_table(X))
    expected, office = outcome(served(whole)), served()
    monkeypatch.setattr(runner, "SLICE", 0)
    office.send(encode(whole))
    office.jobs.take_turns(at_once, hurry=True, is_last=True)
    office.jobs.take_turns(at_once, hurry=True, is_last=True)
    office.commit(now=True)
    assert 0 < office.said["decisions"][-1]["seen"] < WIDTH
    office.take_over()
    office.jobs.position = office.jobs.wanted()
    office.jobs.handle(b"job", encode(whole), office.jobs.position)
    assert outcome(office)[1] == expected[1]


def test_each_block_fits_a_record_unless_one_column_does_not():
    sizes = [30_000, 30_000, 30_000, 100_000, 0, 5]
    matrix = sparse.csc_array(np.where(np.arange(100_000)[:, None] < sizes, 2.0, 0))
    blocks = list(Writer().blocks(as_table(matrix)))
    assert [(len(it.names), len(list(Writer().records(it)))) for it in blocks] == [(2, 1), (1, 1), (1, 2), (2, 1)]


def test_only_many_sparse_columns_of_numbers_are_packed():
    assert Writer().packs(as_table(X))
    assert not Writer("json").packs(as_table(X))
    assert not Writer().packs(as_table(X), most=10)
    assert not Writer().packs(as_table(X.toarray()))
    assert not Writer().packs(as_table(X, categorical=np.arange(WIDTH) == 7))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (block([*range(99), "late"], [0] * 100 + [2], [5, 5]), "column 'late': row 5 is given twice"),
        (block(["a", "b"], [0, 1, 2], [0, ROWS]), "column 'b': row 400 is past the last"),
        (block(["a"], [0, 1], [2**32 - 1]), "column 'a': row 4,294,967,295 is past the last"),
        (block(["a", "b", "c"], [0, 2, 1, 2], [0, 1]), "column 'b': its end in starts"),
        (block(["a", "b"], [0, 2**31, 2], [0, 1]), "column 'a': its end in starts"),
        (block(["a"], [0, 1], [0], length=7), "column 'a': it has 7 rows"),
        (block(["a"], [0], []), "one more than its names"),
        (block(["a"], [0, 3], [0]), "must run from 0"),
        (block(["a"], [0, 1], [0], [1, 2]), "differ in number"),
    ],
)
def test_a_bad_block_is_refused_whole(bad, cause):
    assert cause in read(bad)
    record = served(bad).selection()
    assert (record["seen"], record["failed"]) == (0, None)
    assert cause in record["refusals"][0]["cause"]


@settings(max_examples=100)
@given(
    st.lists(st.lists(st.sampled_from([0, 1, 2, 9, ROWS - 1, ROWS, 2**31]), max_size=3), min_size=1, max_size=3),
    st.data(),
)
def test_any_block_is_read_as_its_columns_or_refused(columns, data):
    rows, starts = np.concatenate(columns), np.cumsum([0, *map(len, columns)])
    whole = block(list(range(len(columns))), starts, rows, rows + 0.5)
    vectors = [
        Vector(name=at, rows=np.array(some, "<u4").tobytes(), values=(np.array(some) + 0.5).tobytes())
        for at, some in enumerate(columns)
    ]
    assert read(whole) == read(Features(v=1, columns=vectors))
    field = data.draw(st.sampled_from(["starts", "rows", "values"]))
    old, noise = getattr(whole, field), data.draw(st.binary(max_size=4))
    at, cut = data.draw(st.integers(0, len(old))), data.draw(st.sampled_from([0, len(noise)]))
    found = read(replace(whole, **{field: old[:at] + noise + old[at + cut :]}))
    assert isinstance(found, str) or len(found) == len(columns)
