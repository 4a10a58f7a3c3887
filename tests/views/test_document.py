import naive
import numpy as np
import pytest
from office import Office, feature, opening
from samples import comeback, stream
from scipy import sparse

from streamsel import OMSFS, Decision, Outcome, StreamSelector
from streamsel.data.table import as_table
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
    bins, y = naive.number_bins(X[:, document["selected"][1]["name"]]), Y[:, view["columns"][2]]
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
    assert (view["subject"], view["label_count"], view["kind"]) == ("targets", 2, "numbers")
    assert view["correlations"][0][1] == pytest.approx(np.corrcoef(*targets.values())[0, 1], abs=0.02)
    heat = dict(zip(selector.selected, view["heat"], strict=True))
    assert view["columns"][np.argmax(heat["age"])] == "repairs"
    latest = view["substitutions"][0]
    assert (latest["arrival"], latest["entered"], latest["removed"]) == (4, ("rooms",), ("area",))
    assert view["history"][-1] == (4, round(selector.explained, 5))


@pytest.mark.parametrize("room", [0, 10**9])
@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_columns_that_pass_get_the_responses_of_a_table_at_hand(room, form, monkeypatch):
    monkeypatch.setattr("streamsel.views.document.UNMEASURED_BYTES", room)
    X, Y, _ = stream(5, rows=300, columns=60, labels=6)
    # The second half are new versions of the first.
    X, story = np.where(X > 0.3, X, 0), Story(selector := StreamSelector(Y, 4))
    for at in range(0, 60, 10):
        batch = as_table(form(X[:, at : at + 10]), range(at % 30, at % 30 + 10))
        story.note(batch, selector.add_many(batch).changes())
        (batch.storage.data if sparse.issparse(batch.storage) else batch.storage).fill(0)
    selector.remove(selector.selected[0])
    found, expected = (it.document("job", False)["view"] for it in (story, Story(selector, table=as_table(X[:, 30:]))))
    assert found["responses"] == expected["responses"] != []


def test_a_column_with_no_name_keeps_the_names_of_its_categories():
    office, y = Office(), np.arange(200) % 2
    office.send(opening(y[:, None]))
    words = {"name": None, "values": [["red", "blue"][it] for it in y]}
    office.send({"type": "features", "columns": [{"name": None, "values": [0] * 200}, words]})
    assert office.selection()["view"]["responses"][0]["groups"] == ["red", "blue"]


def view_of(labels, features, k=None, rule="joint", **design):
    story = Story(selector := StreamSelector(labels, k, rule, **design), table=as_table(features))
    story.trace.follow(selector.add_many(features), selector)
    return selector, story.document("job", closed=True)["view"]


@pytest.mark.parametrize("is_whole", [False, True])
def test_a_response_is_the_weighted_mean_in_the_targets_own_units(is_whole):
    random = np.random.default_rng(0)
    rooms, weights = random.integers(1, 5, 900).astype(float), random.integers(0, 3, 900)
    price = rooms + random.integers(0, 2, 900) if is_whole else 1e6 + 500 * rooms + random.uniform(0, 300, 900)
    price[:40], rooms[30:90] = np.nan, np.nan
    _, view = view_of({"price": price, "sold": random.random(900) < 0.5}, {"rooms": rooms}, sample_weight=weights)
    (response,) = view["responses"]
    groups = [*(rooms == n for n in range(1, 5)), np.isnan(rooms)]
    means = [np.average(price[40:][rows[40:]], weights=weights[40:][rows[40:]]) for rows in groups]
    assert response["groups"] == ["1", "2", "3", "4", "(missing)"]
    assert (response["series"][0]["name"], response["series"][0]["unit"]) == ("price", "mean")
    assert response["series"][0]["means"] == pytest.approx(means, abs=0.001 if is_whole else 0.2)


def test_the_pairwise_curve_ends_at_what_is_explained():
    X, Y, _ = stream(5, rows=300, columns=60, labels=40)
    selector, view = view_of(Y, X, 4, "pairwise")
    assert view["curve"] == sorted(view["curve"])
    assert view["curve"][-1] == pytest.approx(selector.explained, abs=1e-5)


def test_only_dependent_labels_are_linked_and_each_row_of_heat_has_its_main_label():
    Y = np.random.default_rng(0).random((2000, 80)) < 0.3
    assert view_of(Y, Y[:, :1])[1]["edges"] == []
    Y[:1500, 1] = Y[:1500, 0]
    selector, view = view_of(Y, Y[:, 40:])
    assert [{view["labels"][end]["name"] for end in edge[:2]} for edge in view["edges"]] == [{0, 1}]
    assert [view["columns"][main] for main in view["mains"]] == [40 + name for name in selector.selected]
    assert len(view["mains"]) == 40


def test_a_service_job_keeps_level_names_through_a_takeover():
    towns = np.random.default_rng(0).choice(["Ayr", "Bath", "Cork"], 300)
    Y = np.column_stack([towns == "Ayr", towns == "Bath"]).astype(int)
    office = Office()
    office.send(opening(Y))
    office.send(feature(1, np.zeros(300)) | {"values": towns.tolist()})
    office.commit()
    office.take_over()
    office.send(feature(2, np.zeros(300)))
    office.commit()
    record = office.selection()
    (response,) = record["view"]["responses"]
    shares = sorted(response["series"][0]["means"])
    assert (record["seen"], sorted(response["groups"]), shares) == (2, ["Ayr", "Bath", "Cork"], [0, 0, 1])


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
