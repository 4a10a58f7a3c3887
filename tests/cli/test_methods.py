import pytest

from streamsel.methods import METHODS


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_each_method_selects_through_the_command(cli, make_arff, method, sparse):
    document = cli("select", make_arff(sparse=sparse, unlabelled=2), "--method", method, "-k", 2, "--json").json
    assert len(document["selected"]) == 2
    assert {pick["name"] for pick in document["selected"]} <= {"heat", "copy", "rain"}
    assert all(pick["reason"] and pick["labels"] and pick["relevance"] > 0 for pick in document["selected"])
    assert (document["method"], document["rows_left_out"]) == (method, 2)


def test_evaluate_compares_every_method(cli, weather):
    results = cli("evaluate", weather, "--method", "all", "-k", 2, "--folds", 3, "--json").json
    assert [result["method"] for result in results] == ["none", *METHODS]
    assert all(result["average_precision"] > 0.8 for result in results)


def test_a_sample_of_rows_is_announced(cli, weather):
    assert "sample" in cli("select", weather, "--method", "mfwig", "--max-rows", 100).err


def test_a_setting_of_another_method_is_refused(cli, weather, tmp_path):
    assert "--method mfwig" in cli("select", weather, "--clusters", 3).error
    assert "--method omsfs" in cli("select", weather, "--method", "mfwig", "--decisions", tmp_path / "d").error
