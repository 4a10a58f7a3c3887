import json
from datetime import date

import numpy as np
import pytest

from streamsel.connectors.kafka import fields
from streamsel.connectors.kafka.fields import EventFormat


def row(event, labels=("y",), **options):
    format, value = EventFormat(labels, **options), event if isinstance(event, bytes) else json.dumps(event).encode()
    first = format.row(value)
    assert format.row(value) == first  # Now its names are known.
    return first


def test_nested_fields_get_dotted_names():
    event = {
        "a": {"b": {"c": 1}, "d": None},
        "tags": ["x", "z"],
        "at": [2.5, 4],
        "items": [{"n": "w"}],
        "e": [],
        "y": 0,
    }
    x = {"a.b.c": 1, "a.d": None, "tags.x": True, "tags.z": True, "at.0": 2.5, "at.1": 4, "items.0.n": "w"}
    assert row(event) == (x, {"y": 0})


def test_the_longest_name_decides():
    event = {"user": {"id": 4, "mail": "m", "home": {"zip": 1}}, "user.age": 3, "users": 2, "out": {"y": 1, "leak": 1}}
    assert row(event, ["out.y"], ignore=["user", "out"], keep=["user.id"]) == ({"user.id": 4, "users": 2}, {"out.y": 1})


@pytest.mark.parametrize(
    ("event", "labels", "y"),
    [
        ({"y": ["a", "b"]}, ["y"], {"y.a": True, "y.b": True}),
        ({"y": [3, 17]}, ["y"], {"y.3": True, "y.17": True}),
        ({"y": [0, 1, 0]}, ["y"], {"y.0": 0, "y.1": 1, "y.2": 0}),
        ({"y": []}, ["y"], {}),
        ({"y": ["a"]}, ["y.b"], {"y.b": False}),
        ({"y": {"a": True, "b": None}}, ["y"], {"y.a": True, "y.b": None}),
        ({"y": "cat"}, ["y", "z"], {"y": "cat", "z": None}),
        ({"y": False, "z": None}, ["y", "z"], {"y": False, "z": None}),
        ({"y": None}, ["y"], None),
        ({"y": {"a": None}}, ["y"], None),
        ({"y": float("nan")}, ["y"], None),
        ({"y": ""}, ["y"], None),
        ({"x": 1}, ["y"], None),
    ],
)
def test_labels(event, labels, y):
    assert row(event, labels)[1] == y


@pytest.mark.parametrize("before", [b"\xef\xbb\xbf", b"\0\0\0\0\7", b" \r\n"])
def test_json_as_producers_write_it(before):
    assert row(before + b'{"x": Infinity, "y": 1}\r\n') == ({"x": np.inf}, {"y": 1})


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (b"{'y': 1}", "not JSON"),
        (b"", "not JSON"),
        (b'{"y": "\xe9"}', "not JSON"),
        (b'{"\\ud800": 1, "y": 1}', "surrogates"),
        (b"\0\0\0\0\7\2", "Avro"),
        (b"[1]", "a list"),
        (b'"{}"', "text"),
        (b'{"y": [0, 1]}', "two tags or two labels"),
        pytest.param(b'{"a":' * 33 + b"1" + b"}" * 33, "32 deep", id="deep"),
        pytest.param(b"[" * 1_000_000, "32 deep", id="deeper"),
        pytest.param(b'{"a": [' + b"1," * 100_000 + b"1]}", "100,000 fields", id="wide"),
        pytest.param(b'{"' + b"a" * 1001 + b'": 1}', "1,000 characters", id="long"),
        pytest.param(b" " * (9 << 20), "too many bytes", id="huge"),
    ],
)
def test_a_bad_event_names_its_cause(value, cause):
    with pytest.raises(ValueError, match=cause):
        row(value)


def test_decode_may_return_other_types():
    event = {"day": date(2020, 1, 2), "at": np.array([1.5]), 3: 1, "y": {"a"}}
    assert row(b"", decode=lambda _: event) == ({"day": date(2020, 1, 2), "at.0": 1.5, "3": 1}, {"y.a": True})


def test_names_may_come_without_end(monkeypatch):
    monkeypatch.setattr(fields, "MOST_REMEMBERED", 10)
    format = EventFormat(["y"], ["id"])
    for at in range(50):
        assert format.row(b'{"w%d": 1, "id": 1, "y": 1}' % at) == ({f"w{at}": 1}, {"y": 1})


@pytest.mark.parametrize("labels", [["y"], ["a.y", "y"]])
def test_skimming_finds_the_labels_and_faults_that_a_whole_reading_does(labels):
    def verdict(format, event, skim):
        try:
            return format.row(json.dumps(event).encode(), skim)[1]
        except ValueError as error:
            return str(error)

    plain = {"a": {"x": 1, "y": True}, "b": {"x": ["tag"]}, "y": ["late"]}
    deep = json.loads("[" * 40 + "]" * 40)
    changes = {}, {"b": deep}, {"b": {"n" * 1000: 1}}, {"y": [0, 1]}, {"y": None}, {"y.own": 3}, {"a": 1}, {"a.y": 0}
    skimmed, whole = EventFormat(labels), EventFormat(labels)
    for event in [plain | change for change in changes] * 2:
        assert verdict(skimmed, event, True) == verdict(whole, event, False)
    assert "b.x.tag" not in skimmed.row(json.dumps(plain).encode(), True)[0]
