"""Saved selectors."""

import os
import signal
import zlib
from random import Random

import msgspec
import numpy as np
import pytest
from samples import stream

from streamsel import StreamSelector
from streamsel.core import loop, state
from streamsel.core.members import Members

X, Y, _ = stream(3, labels=3)
NUMBERS = [0, -1, 1, 2, 0.5, 99, 127, 255, 1e-300, 1e-20, 1e20, 1e300, np.inf, np.nan]
JUNK = [*NUMBERS, 33, 5000, 2**62, 2**63, None, "x", "pairwise", "joint", b"", [], {}, msgspec.msgpack.Ext(1, b"")]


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


@pytest.mark.parametrize("name", [msgspec.msgpack.Ext(1, b""), msgspec.Raw(b"\x91" * 700 + b"\x01")])
def test_a_name_that_cannot_be_one_is_refused(name):
    document = opened(filled())
    document["labels"]["names"][0] = name
    with pytest.raises(ValueError, match="damaged"):
        StreamSelector.from_bytes(sealed(document))


def test_an_interrupt_leaves_the_state_of_the_columns_judged_so_far(monkeypatch):
    selector, run = StreamSelector(Y, 4), loop.run
    monkeypatch.setattr(loop, "run", lambda *args: signal.default_int_handler(run(*args), None))
    with pytest.raises(KeyboardInterrupt):
        selector.add_many(X)
    monkeypatch.undo()
    whole = StreamSelector(Y, 4)
    whole.add_many(X[:, : selector.seen])
    assert selector.to_bytes() == whole.to_bytes()


def test_a_selector_that_was_interrupted_twice_is_not_saved(monkeypatch):
    selector = StreamSelector(Y, 4)
    monkeypatch.setattr(Members, "_follow", lambda *args: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        selector.add_many(X)
    with pytest.raises(ValueError, match="interrupted"):
        selector.to_bytes()


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def opened(selector):
    pieces = {name: piece.make() for name, piece in selector.pieces().items()}
    return {name: data if "column" in name else msgspec.msgpack.decode(data) for name, data in pieces.items()}


def sealed(document):
    """A file with a valid checksum, whatever it holds."""
    pack = msgspec.msgpack.encode
    body = pack({name: part if isinstance(part, bytes) else pack(part) for name, part in document.items()})
    return state.HEADER.pack(state.SIGNATURE, state.VERSION, zlib.crc32(body)) + body


def altered(packed, key, random):
    """An array of the same size, with one cell or all of them changed."""
    kind = np.uint8 if key in ("complete", "sizes", "indices") or "column" in key else float
    array = np.frombuffer(zlib.decompress(packed), np.int64 if key == "arrivals" else kind).copy()
    used = np.flatnonzero(array).tolist() or [0]
    at = random.choice([random.choice(used), random.randrange(len(array)), slice(None), used])
    with np.errstate(all="ignore"):
        number = np.float64(random.choice(NUMBERS))
        array[at] = np.array(random.choice([array[at] * number, number])).astype(array.dtype)
    return zlib.compress(array.tobytes())


def use(selector):
    wide, _, _ = stream(3, columns=80, labels=3)
    selector.add("noisy", X[:, 0] + np.sin(np.arange(len(X))))
    for name in [*selector.selected[:1], "absent"]:
        selector.remove(name)
    for columns, names in (wide[:, ::-1], None), (Y, selector.selected[:1] * 3 or None):
        assert all(decision.reason for decision in selector.add_many(columns, names))
        assert np.isfinite([*selector.scores.values(), selector.explained]).all()
        assert len(selector.members) <= (selector.settings.k or np.inf)
    selector.to_bytes()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("k", [None, 4])
@pytest.mark.parametrize("rule", ["joint", "pairwise"])
def test_a_fuzzed_file_gives_a_clear_error_or_a_working_selector(rule, k):
    selector = StreamSelector(Y, k, rule)
    selector.add_many(X)
    for seed in range(int(os.environ.get("STREAMSEL_FUZZ", "300"))):
        random, document = Random(seed), opened(selector)
        arrays = [(node, key) for node, key in places(document) if isinstance(node[key], bytes)]
        if seed % 3:
            for node, key in random.sample(arrays, seed % 3):
                node[key] = altered(node[key], key, random)
        else:
            node, key = random.choice(list(places(document)))
            node[key] = random.choice(JUNK)
        try:
            loaded = StreamSelector.from_bytes(sealed(document))
        except ValueError as error:
            assert str(error).startswith(("the saved selector is damaged", "saved in format"))  # noqa: PT017
        else:
            use(loaded)
