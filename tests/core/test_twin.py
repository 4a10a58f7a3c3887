"""Each rule against its slow twin, arrival by arrival."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

import naive
import numpy as np
import pytest
import twin
from samples import TARGETS, WEIGHTS, table, with_gaps
from threadpoolctl import threadpool_limits
from twin.stream import Stream

from streamsel import Categorical, StreamSelector
from streamsel.core.stream import DOUBTED, WARY


@cache
@threadpool_limits.wrap(1)  # On fits this small, threads only wait for each other.
def compare(
    seed, target, k=None, rule="joint", delta=None, rows=None, columns=48, words=False, gaps=0, weights=None, pins=0
):
    """Run both on a stream in which some names come twice and some members are retracted. Count what was met."""
    X, y, categorical = table(seed, target, rows, columns, words)
    rng, y = np.random.default_rng(seed), with_gaps(y, gaps, seed) if gaps else y
    options = {"delta": delta, "sample_weight": WEIGHTS[weights](len(X), rng) if weights else None}
    fast, slow, met = StreamSelector(y, k, rule, **options), Stream(y, k, rule, **options), Counter()

    def check(decision, verdict):
        # The twin takes rows as independent. Weights make the selector wary from the start.
        assert fast._members.tally[WARY] == bool(weights)
        assert not fast._members.tally[DOUBTED:].any()
        member = decision.member if rule == "joint" else None
        assert (decision.outcome, member, decision.removed, decision.returned) == verdict[:4]
        assert decision.relevance == pytest.approx(verdict.relevance, abs=1e-10)
        assert fast.reserve == [f.name for f in slow.reserve]
        assert fast.scores == pytest.approx(slow.scores, abs=1e-8)
        if rule == "joint":
            assert fast.explained == pytest.approx(slow.rule.explained, abs=1e-8)
        met.update([verdict.outcome, *(term.kind for term in slow.rule.terms)])
        met["swap"] += decision.kept and decision.member is not None
        met["return on retraction" if verdict.outcome == "retracted" else "return"] += len(verdict.returned)
        met["idle pin"] += len(slow.idle_pins())
        met["put out by a pin"] += verdict.outcome == "pinned" and len(verdict.removed)
        met["full reserve"] += len(slow.reserve) == 32
        met["probing" if slow.is_probing() else "not probing"] += 1

    def add(name, j, pin=False):
        x = Categorical(X[:, j]) if categorical[j] else X[:, j]
        check(fast.add(name, x, pin=pin), slow.add(name, X[:, j], categorical[j], pin))

    for j in range(columns):
        add(j % (columns - 5), j, pin := j % 6 == 2 and len(fast.pinned) < pins)
        if pin and fast.selected[0] in range(columns) and len(fast.pinned) < pins:
            add(f"copy at {j}", fast.selected[0], True)
        for name in fast.selected[:1] + fast.reserve[:1] if j == columns // 2 else ():
            check(fast.remove(name), slow.remove(name))
    if rule == "joint":
        met["term spared its trial"] = slow.rule.spared
    return met


# In some streams chance looks like dependence, which the twin does not model. Other seeds stand in for those.
STAND_INS = {2: 22, 12: 22, 5: 25}
STREAMS = [
    (STAND_INS.get(seed + 10 * turn, seed + 10 * turn), target, k)
    for seed, target in enumerate(TARGETS)
    for turn, k in enumerate([None, 3 + seed % 4])
]


@pytest.mark.parametrize(("seed", "target", "k"), STREAMS)
def test_the_joint_rule_equals_its_twin(seed, target, k):
    compare(seed, target, k)


def test_the_streams_reach_every_part_of_the_rule():
    met = sum((compare(*stream) for stream in STREAMS), Counter())
    terms = {"own", "shape", "split", "product of 2", "product of 3"}
    outcomes = {"significant", "added", "substituted", "irrelevant", "redundant", "outranked", "constant", "identifier"}
    moves = {"swap", "return", "return on retraction", "full reserve", "probing", "not probing"}
    assert {name for name in terms | outcomes | moves if met[name] < 3} == set()


@pytest.mark.parametrize(("seed", "target"), [(0, "label"), (1, "number")])
def test_on_many_rows_a_review_passes_over_small_terms(seed, target):
    assert compare(seed, target, rows=10_100, columns=12)["term spared its trial"]


@pytest.mark.parametrize(("target", "k", "delta"), [("number", 1, None), ("labels", 1, None), ("classes", None, 0.02)])
def test_one_place_and_a_floor_on_relevance(target, k, delta):
    assert compare(1, target, k, delta=delta, rows=300)["swap"]


@pytest.mark.parametrize(("target", "k"), [("labels", None), ("many labels", 5), ("number", None), ("numbers", 12)])
def test_words_are_judged_without_probes(target, k):
    met = compare(2, target, k, rows=600, columns=100, words=True)
    assert met["not probing"] > 90
    assert met["significant"]


@pytest.mark.parametrize(("k", "delta"), [(None, None), (3, None), (None, 0.03)])
@pytest.mark.parametrize("target", ["labels", "many labels", "classes", "number"])
def test_the_pairwise_rule_equals_its_twin(target, k, delta):
    assert compare(len(target) + (k or 0), target, k, "pairwise", delta, rows=240)["significant"]


PARTLY_KNOWN = [(0, "labels"), (5, "many labels"), (2, "numbers"), (3, "mixed"), (4, "number")]


@pytest.mark.parametrize(("rule", "k"), [("joint", None), ("joint", 4), ("pairwise", 4)])
@pytest.mark.parametrize(("seed", "target"), PARTLY_KNOWN)
def test_partly_known_labels_equal_the_twin(seed, target, rule, k):
    assert compare(seed, target, k, rule, rows=[240, 400][seed % 2], columns=32, gaps=0.3)["significant"]


WEIGHTED = [(0, "labels", 0), (1, "many labels", 0.2), (2, "numbers", 0.2), (2, "classes", 0), (4, "number", 0)]


@pytest.mark.parametrize(
    ("rule", "k", "weights"), [("joint", None, "whole"), ("joint", 4, "mild"), ("pairwise", 4, "whole")]
)
@pytest.mark.parametrize(("seed", "target", "gaps"), WEIGHTED)
def test_weights_equal_the_twin(seed, target, gaps, rule, k, weights):
    rows = 400 if weights == "whole" else 150
    met = compare(seed, target, k, rule, rows=rows, columns=32, gaps=gaps, weights=weights)
    assert met["significant"] + met["added"] > 2


@pytest.mark.parametrize("rule", ["joint", "pairwise"])
@pytest.mark.parametrize(("k", "pins"), [(None, 4), (3, 3), (5, 3)])
def test_pins_equal_the_twin(k, pins, rule):
    targets = enumerate(["labels", "many labels", "classes", "number"])
    met = sum((compare(seed, target, k, rule, rows=300, columns=32, pins=pins) for seed, target in targets), Counter())
    assert met["put out by a pin"]
    assert met["idle pin"] or rule == "pairwise"


def test_the_twin_imports_nothing_of_the_package():
    for path in [Path(naive.__file__), *Path(twin.__file__).parent.glob("*.py")]:
        assert not re.search(r"\bstreamsel\b", path.read_text())
