import naive
import numpy as np
import pytest
from samples import comeback, stream

from streamsel import OMSFS, Decision, Outcome, StreamSelector
from streamsel.views.document import Story
from streamsel.views.trace import Trace

HOSTILE = "<img src=x onerror=alert(1)>\"'标签"


def test_the_view_holds_the_true_graph_heat_and_history():
    X, Y, _ = stream(5, rows=300, columns=60, labels=40)
    story, curve = Story(StreamSelector(Y, 4)), []
    for name, x in enumerate(X.T):
        decision = story.selector.add(name, x)
        story.trace.follow([decision], story.selector)
        curve += [(name + 1, round(story.selector.explained, 5))] * bool(
            decision.kept or decision.removed or decision.returned
        )
    document = story.document("job", closed=False)
    view, shown = document["view"], [label["name"] for label in document["view"]["labels"]]
    assert (view["label_count"], len(shown), view["history"]) == (40, 30, curve)
    for i, j, weight in view["edges"]:
        assert weight == pytest.approx(naive.information(Y[:, shown[i]], Y[:, shown[j]]))
    bins, y = naive.number_bins(X[:, document["selected"][1]["name"]]), Y[:, shown[2]]
    assert view["heat"][1][2] == pytest.approx(naive.information(bins, y) / naive.entropy(y), abs=1e-3)
    assert view["substitutions"][0]["arrival"] == curve[-1][0]


def test_a_trace_stays_small_and_ends_at_the_present():
    y = np.arange(60) % 2
    story = Story(StreamSelector(y))
    story.trace.follow(story.selector.add_many(np.tile(y, (3000, 1)).T, ["same"] * 3000), story.selector)
    story.trace.follow([story.selector.remove("same")], story.selector)
    assert len(story.trace.history) <= 200
    assert len(story.trace.substitutions) == 20
    assert story.trace.history[-2:] == [(3000, 1.0), (3000, 0.0)]


def test_numeric_targets_show_by_name_and_a_return_is_a_substitution():
    targets, features = comeback()
    story = Story(selector := StreamSelector(targets))
    story.trace.follow([*selector.add_many(features), selector.remove("area")], selector)
    view = story.document("job", closed=False)["view"]
    assert {label["name"]: label["weight"] for label in view["labels"]} == pytest.approx(selector.label_weights)
    assert (view["subject"], view["label_count"], len(view["edges"])) == ("targets", 2, 1)
    heat = dict(zip(selector.selected, view["heat"], strict=True))
    assert view["labels"][np.argmax(heat["age"])]["name"] == "repairs"
    latest = view["substitutions"][0]
    assert (latest["arrival"], latest["entered"], latest["removed"]) == (4, ("rooms",), ("area",))
    assert view["history"][-1] == (4, round(selector.explained, 5))


def test_a_rejected_arrival_may_change_the_members():
    swap = Decision("noise", Outcome.IRRELEVANT, 0, ("old",), arrival=7, explained=0.5, returned=("back",))
    (trace := Trace()).follow([swap], StreamSelector([0, 1]))
    assert trace.history == [(7, 0.5)]
    assert [(entry["entered"], entry["removed"]) for entry in trace.substitutions] == [(("back",), ("old",))]


def test_a_notebook_shows_names_as_text():
    y = np.arange(60) % 2
    selector = StreamSelector(y)
    selector.add(HOSTILE, y)
    for html in (selector._repr_html_(), OMSFS().learn_features([y, (HOSTILE, y)])._repr_html_()):
        assert "&lt;img src=x" in html
        assert "<img" not in html
