import naive
import numpy as np
import pytest
from samples import stream

from streamsel import OMSFS, StreamSelector
from streamsel.views.document import Story

HOSTILE = "<img src=x onerror=alert(1)>\"'标签"


def test_the_view_holds_the_true_graph_heat_and_history():
    X, Y, _ = stream(5, rows=300, columns=60, labels=40)
    story, curve = Story(StreamSelector(Y, 4)), []
    for name, x in enumerate(X.T):
        decision = story.selector.add(name, x)
        story.trace.follow([decision], story.selector)
        curve += [(name + 1, round(story.selector.explained, 5))] * decision.kept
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


def test_a_notebook_shows_names_as_text():
    y = np.arange(60) % 2
    selector = StreamSelector(y)
    selector.add(HOSTILE, y)
    for html in (selector._repr_html_(), OMSFS().learn_features([y, (HOSTILE, y)])._repr_html_()):
        assert "&lt;img src=x" in html
        assert "<img" not in html
