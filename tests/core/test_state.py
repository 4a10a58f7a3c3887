"""Saved selectors."""

import os
import zlib
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import rules, stream

from streamsel import StreamSelector

X, Y, _ = stream(3, labels=3)


def filled(rule="joint", names=None):
    selector = StreamSelector(Y, 4, rule)
    selector.add_many(X, names)
    return selector


@pytest.mark.parametrize("names", [None, [("lag", j) for j in range(24)], [f"größe {j}" for j in range(24)]])
def test_a_saved_selector_has_the_same_members(tmp_path, names):
    selector = filled(names=names)
    selector.save(tmp_path / "saved")
    loaded = StreamSelector.load(tmp_path / "saved")
    assert len(loaded.members) >= 3
    assert (loaded.members, loaded.label_weights) == (selector.members, selector.label_weights)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    path = tmp_path / "saved"
    path.write_bytes(b"old")
    with pytest.raises(ValueError, match="cannot save the name frozenset"):
        filled(names=[frozenset([j]) for j in range(24)]).save(path)
    monkeypatch.setattr(os, "fsync", lambda _: open("/dev/full", "wb", 0).write(b"x"))  # noqa: SIM115
    with pytest.raises(OSError, match=r"space|full"):
        filled().save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"\x80\x04pickle", "not a saved selector"),
        (lambda data: data[:-9], "checksum"),
        (lambda data: data.replace(b"\n\x01\x00", b"\n\x09\x00", 1), "format 9"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, damage, message):
    (tmp_path / "saved").write_bytes(damage(filled().to_bytes()))
    with pytest.raises(ValueError, match=f"saved: .*{message}"):
        StreamSelector.load(tmp_path / "saved")


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@given(rules, st.randoms(), st.sampled_from([0, -1, 31, 10**6, 2**63, 1.5, None, "x", b"", [], {}]))
@settings(max_examples=400)
def test_damage_within_a_piece_gives_a_clear_error_or_a_working_selector(rule, random, junk):
    pieces = {name: piece.make() for name, piece in filled(rule).pieces().items()}
    document = {name: data if "column" in name else msgspec.msgpack.decode(data) for name, data in pieces.items()}
    node, key = random.choice(list(places(document)))
    if isinstance(node[key], bytes) and random.random() < 0.8:
        raw = bytearray(zlib.decompress(node[key]))
        raw[random.randrange(min(len(raw), 64))] = random.randrange(256)
        junk = zlib.compress(raw)
    node[key] = junk
    pieces = {
        name: part if isinstance(part, bytes) else msgspec.msgpack.encode(part) for name, part in document.items()
    }
    loaded = None
    with suppress(ValueError):
        loaded = StreamSelector.from_pieces(pieces)
    if loaded:
        loaded.add_many(X[:, ::-1], [f"new {j}" for j in range(24)])
        assert np.isfinite([member.score for member in loaded.members]).all()
