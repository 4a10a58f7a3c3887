import pickle

import numpy as np
import pytest

from streamsel.data import vocabulary
from streamsel.data.rows import RowBuffer
from streamsel.data.scalars import canonical_order, plain_name
from streamsel.data.spellings import UNKNOWN, Spellings
from streamsel.data.vocabulary import Vocabulary


@pytest.mark.parametrize("many", [1, 50, 10**6])
@pytest.mark.parametrize("spell", [int, str, lambda n: (n % 7, str(n)), lambda n: n % 9 + n // 9 * (2**61 - 1)])
def test_names_are_numbered_as_by_a_dict_even_if_they_share_a_hash(monkeypatch, many, spell):
    monkeypatch.setattr(vocabulary, "MANY_NAMES", many)
    monkeypatch.setattr(vocabulary, "CHUNK", 16)
    rng, known, slow = np.random.default_rng(0), Vocabulary(), {}
    for _ in range(20):
        names = [spell(n) for n in rng.integers(400, size=70).tolist()]
        assert known.add(names).tolist() == [slow.setdefault(name, len(slow)) for name in names]
        assert list(known.names(known.order())) == sorted(slow, key=repr if type(names[0]) is tuple else None)
        known = pickle.loads(pickle.dumps(known))


@pytest.mark.parametrize("spell", [int, str])
@pytest.mark.parametrize("odd", [-1, -2, 2**61, 2**70, 3.0, 3.5, True, np.int64(99), "3", "3\0", "\ud800", (3,), None])
def test_an_odd_name_among_many_of_one_kind(monkeypatch, spell, odd):
    monkeypatch.setattr(vocabulary, "MANY_NAMES", 1)
    known, slow, usual = Vocabulary(), {}, [spell(n) for n in range(20, 1, -1)]
    for names in usual[:9], usual, [odd, *usual], [*usual, odd, -2, -1]:
        assert known.add(names).tolist() == [slow.setdefault(name, len(slow)) for name in names]
        plain = list(map(plain_name, slow))
        assert list(map(repr, known.names(known.order()))) == [repr(plain[at]) for at in canonical_order(plain)]


def test_spellings_are_found_as_in_a_dict():
    rng, spellings, slow = np.random.default_rng(0), Spellings(), {}
    for _ in range(20):
        names = ["".join(rng.choice(list("abé"), size)) for size in rng.integers(6, size=30)]
        new = [name for name in dict.fromkeys(names[:15]) if name not in slow]
        slow |= {name: len(slow) + at for at, name in enumerate(new)}
        assert spellings.extend(new)
        assert spellings.find(names).tolist() == [slow.get(name, UNKNOWN) for name in names]


def test_names_leave_with_their_rows():
    rows = RowBuffer(10, "feature")
    for at in range(1, 500):
        rows.append({f"word{at:03}": at, "always": 1.0})
        assert len(rows._vocabulary) <= 2 * 21
    table = rows.table(["word495", "word001"], ["pinned"])
    kept = [495, *range(490, 495), *range(496, 500)]
    assert list(table.names) == ["pinned", "word495", "always", *(f"word{at}" for at in kept[1:])]
    assert table.matrix.sum(axis=0).tolist() == [0, 495, 10, *kept[1:]]
