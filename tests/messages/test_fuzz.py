"""Whatever the bytes, only `MessageError` comes out."""

import json
import os
from contextlib import suppress

import msgspec
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import rules

from streamsel import StreamSelector
from streamsel.connectors.messages.codec import decode, job_name
from streamsel.connectors.messages.parts import Assembler
from streamsel.connectors.messages.reading import column_values, job_labels
from streamsel.connectors.messages.schema import Feature, Features, MessageError, Open, Part

ROWS = 24
numbers = st.integers(0, 4) | st.sampled_from([-1, 10**7, 2**32, 2**63, 2**64 - 1])
cells = st.none() | st.booleans() | numbers | st.floats() | st.text(max_size=2)
buffers = st.sampled_from([0, 3, 4, 8, 12, 24]).flatmap(lambda size: st.binary(min_size=size, max_size=size))
columns = st.fixed_dictionaries(
    {"name": st.text(max_size=2) | st.integers(0, 3)},
    optional={
        "values": st.lists(st.floats(), min_size=3, max_size=3) | st.lists(cells, max_size=3) | buffers,
        "rows": st.lists(numbers, max_size=3) | buffers,
        "length": st.just(3) | numbers,
        "categorical": st.booleans(),
        "levels": st.lists(st.text(max_size=1), max_size=2),
    },
)
documents = st.one_of(
    columns.map(lambda column: {"type": "feature", **column}),
    st.lists(columns, max_size=3).map(lambda some: {"type": "features", "columns": some}),
    st.lists(columns, max_size=3).map(lambda some: {"type": "open", "labels": some}),
    st.dictionaries(st.sampled_from(["type", "v", "job", "name", "x", "y"]), cells | st.sampled_from(["row", "close"])),
).map(lambda document: {"v": 1, **document})
encoded = documents.map(msgspec.msgpack.encode) | documents.map(msgspec.json.encode)


@st.composite
def fitting(draw):
    """A column of the right length, whose few distinct values may be anything."""
    pool = draw(st.just([0, 1]) | st.lists(st.floats() | numbers, min_size=1, max_size=4))
    column = {"name": draw(st.integers(0, 3)), "length": ROWS, "categorical": draw(st.booleans())}
    if draw(st.booleans()):
        column["rows"] = draw(st.lists(st.integers(0, ROWS), unique=True))
    column["values"] = [pool[row % len(pool)] for row in column.get("rows", range(ROWS))]
    return column | draw(st.sampled_from([{}, {}, {"levels": ["a", "b"]}]))


def read(message):
    if isinstance(message, Open):
        job_labels(message)
    elif isinstance(message, Feature | Features):
        for vector in getattr(message, "columns", [message]):
            column_values(vector, 3)


@settings(max_examples=400)
@given(encoded, st.integers(0, 200), st.binary(max_size=3), st.integers(0, 3))
def test_messages_whole_and_damaged(data, at, noise, cut):
    at %= len(data)
    for attempt in data, data[:at], data[:at] + noise + data[at + cut :], noise:
        with suppress(MessageError):
            read(decode(attempt))
    with suppress(MessageError):
        job_name(noise)


@settings(max_examples=int(os.environ.get("STREAMSEL_FUZZ", "150")))
@given(st.lists(fitting(), min_size=1, max_size=2), st.lists(fitting(), max_size=4), st.sampled_from([None, 1]), rules)
def test_fuzzed_columns_that_pass_the_reader_are_judged(labels, features, k, rule):
    opening = decode(msgspec.msgpack.encode({"v": 1, "type": "open", "labels": labels}))
    try:
        selector = StreamSelector(job_labels(opening), k, rule, alpha=0.9)
    except ValueError:
        selector = StreamSelector(np.arange(ROWS) % 2, k, rule, alpha=0.9)
    for feature in features:
        message = decode(msgspec.msgpack.encode({"v": 1, "type": "feature", **feature}))
        with suppress(MessageError):
            assert selector.add(message.name, column_values(message, ROWS)).reason
    assert StreamSelector.from_bytes(selector.to_bytes()).scores == selector.scores


@settings(max_examples=150)
@given(encoded, st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2), st.integers(1, 3)), max_size=8))
def test_parts_in_any_order(data, arrivals):
    assembler = Assembler(print)
    for name, index, count in arrivals:
        piece = data[len(data) * index // count : len(data) * (index + 1) // count]
        with suppress(MessageError):
            read(assembler.add("job", Part(v=1, id=name, index=index, count=count, data=piece)))


def test_extremes():
    row = msgspec.msgpack.encode({"v": 1, "type": "row", "x": {}, "y": None})[:-1]
    for data in (
        b'{"v":1,"type":"row","x":{},"y":' + b"[" * 100_000,
        b'{"v":' + b"9" * 5000 + b',"type":"close"}',
        json.dumps({"v": 1, "type": "feature", "name": "\ud800", "values": [10**400]}).encode(),
        row + b"\x91" * 100_000,
        row + b"\x81\x80\x01",  # A map as a key.
        row + b"\xc7\x0c\xff" + b"\0" * 4 + b"\x7f" * 8,  # A time past any calendar.
        row + b"\xdd\xff\xff\xff\xff",  # Four billion items, declared.
    ):
        with suppress(MessageError):
            decode(data)
