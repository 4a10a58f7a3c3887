import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamsel.connectors import ArffError, read_arff

FOUR = "p {0,1}; a real; q {0,1}; r {0,1}"


def xml(*names):
    labels = "".join(f'<label name="{name}">' for name in names) + "</label>" * len(names)
    return f'<labels xmlns="http://mulan.sourceforge.net/labels">{labels}</labels>'


def flags(names):
    return "; ".join(f"{name} {{0,1}}" for name in names.split())


@pytest.mark.parametrize(
    ("labels", "names"), [(1, "p"), (-2, "qr"), (np.int64(-1), "r"), (["r", "p"], "rp"), ("q", "q")]
)
def test_given_labels_win(arff, table, labels, names):
    arff(xml("a"), "t.xml")
    data = read_arff(table(FOUR, "1,2,0,1", relation="t: -C 3"), labels)
    assert data.label_names == list(names)
    assert data.feature_names == [name for name in "paqr" if name not in names]


@pytest.mark.parametrize("name", ["t.arff", "t-train.arff", "t-test.arff.gz", "t.ARFF.xz"])
@pytest.mark.parametrize("beside", ["t.xml", "t.XML"])
def test_xml_beside_wins_over_the_relation(arff, table, name, beside):
    arff(xml("r", "p"), beside)
    data = read_arff(table(FOUR, "1,2,0,1", relation="t: -C 3", name=name))
    assert (data.label_names, data.label_source.lower()) == (["p", "r"], "from t.xml")


def test_a_given_xml(arff, table):
    path = arff(xml("q"), "other.xml")
    assert [read_arff(table(FOUR), given).label_names for given in (path, str(path))] == [["q"], ["q"]]


@pytest.mark.parametrize(
    ("relation", "names"),
    [
        ("t: -C 1", "p"),
        ("t:-C -2 -x 1", "qr"),
        ("t: -C -2-weka.filters", "qr"),
        ("t-C 2", "r"),
        ("t -C 1.5", "r"),
    ],
)
def test_the_count_in_the_relation(table, relation, names):
    assert read_arff(table(FOUR, relation=relation)).label_names == list(names)


@pytest.mark.parametrize("labels", [0, 5, [], ["nope"], "nope", ["s"]])
def test_given_labels_that_do_not_fit_are_refused(table, labels):
    with pytest.raises(ArffError, match="--labels"):
        read_arff(table("s string; y {0,1}"), labels)


@pytest.mark.parametrize(
    ("attributes", "relation"),
    [
        ("a real; s string", "t"),
        ("a real; y real", "t: -C 9"),
        ("a real; " + flags("sun sea tree"), "t"),
        ("a real; " + flags("label1 label2"), "t"),
        (flags("word other TAG_a TAG_b"), "t"),
    ],
)
def test_the_file_is_read_even_if_its_labels_are_unusable(table, attributes, relation):
    data = read_arff(table(attributes, "{}", "{1 1}" if "{" in attributes else "{1 2}", relation=relation))
    assert data.X.shape[0] == len(data.Y) == 2
    with pytest.raises(ArffError, match="--labels"):
        data.labels()


def test_a_stale_xml_is_named(arff, table):
    arff(xml("gone"), "t.xml")
    data = read_arff(table(FOUR, "{}"))
    with pytest.raises(ArffError, match=r"'gone'.*t\.xml"):
        data.labels()


@pytest.mark.parametrize(
    ("attributes", "notices"),
    [("a real; " + flags("b c d Class"), 0), (flags("b c d spam"), 1), ("a real; " + flags("smoker ill"), 1)],
)
def test_one_class_after_binary_features_is_accepted(table, attributes, notices):
    data = read_arff(table(attributes, "{}"))
    assert data.labels().values.shape == (1, 1)
    assert len(data.notices) == notices


def test_one_is_the_true_value_of_each_of_several_labels(table):
    path = table("p {1,0}; q {YES,NO}; r {f,t}; s real; u {a,b}", "1,YES,t,1,b", "0,NO,f,0,?", "{}")
    data = read_arff(path, 5)
    assert_array_equal(data.labels().values, [[1, 1, 1, 1, 1], [0, 0, 0, 0, np.nan], [1, 1, 0, 0, 0]])
    assert data.notices == ["the second declared value is taken as true for the labels 'u'"]


def test_several_targets_of_any_kind(table):
    data = read_arff(table("p {YES,NO}; c {x,y,z}; n real; a real", "YES,z,2.5,0", "NO,?,7,1"), 3)
    assert [y for _, y in data.rows()] == [{"p": 1, "c": "z", "n": 2.5}, {"p": 0, "c": None, "n": 7}]


def test_one_target(table):
    classes = read_arff(table("y {yes,no}", "no", "?")).labels().values
    assert_array_equal(classes.codes, [1, np.nan])
    assert classes.levels == ["yes", "no"]
    assert read_arff(table("y real", "2.5")).labels().values.tolist() == [2.5]
    data = read_arff(table("y {1,0}", "1", "0"))
    assert data.Y.tolist() == [[0], [1]]
    assert data.labels().values.tolist() == [[1], [0]]


def test_no_rows(table):
    data = read_arff(table(FOUR))
    assert data.X.shape == (0, 3)
    with pytest.raises(ArffError, match="no rows"):
        data.labels()
