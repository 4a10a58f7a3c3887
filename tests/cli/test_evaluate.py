import pytest

METRICS = ["hamming_loss", "one_error", "coverage", "ranking_loss", "average_precision"]

# Mean and deviation, from Knowledge-Based Systems 159 (2018) 148-157, tables 2-6.
PUBLISHED = {
    "emotions": [(0.194, 0.014), (0.276, 0.027), (0.292, 0.024), (0.157, 0.017), (0.802, 0.017)],
    "yeast": [(0.195, 0.010), (0.236, 0.030), (0.447, 0.012), (0.167, 0.014), (0.753, 0.019)],
    "medical": [(0.015, 0.002), (0.246, 0.037), (0.055, 0.011), (0.037, 0.008), (0.816, 0.024)],
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_all_features_give_the_published_figures(cli, shared, name):
    (found,) = cli("evaluate", shared / "data" / f"{name}.arff.xz", "--method", "none", "--json").json
    for metric, (mean, deviation) in zip(METRICS, PUBLISHED[name], strict=True):
        assert found[metric] == pytest.approx(mean, abs=deviation), metric


@pytest.mark.parametrize("sparse", [False, True])
def test_all_compares_each_size_with_no_selection(cli, make_arff, sparse):
    path = make_arff(unlabelled=3, sparse=sparse)
    ran = cli("evaluate", "--method", "all", "--folds", 3, "-k", 1, 2, path, "--json")
    runs = {(run["method"], run["k"]): run for run in ran.json}
    everything, one, two = runs["none", None], runs["omsfs", 1], runs["omsfs", 2]
    assert (everything["sizes"], one["sizes"], two["sizes"]) == ([4] * 3, [1] * 3, [2] * 3)
    assert two["hamming_loss"] < one["hamming_loss"]
    assert set(two["deviation"]) == {*METRICS, "micro_f1"}
    assert "Left out 3 rows" in ran.err


def test_the_seed_decides_the_folds(cli, weather):
    first, again, other = (cli("evaluate", weather, "--json", "--seed", seed).json for seed in (1, 1, 2))
    assert first == again != other


def test_the_table_fits_and_tells_of_a_shortfall(cli, weather):
    out = cli("evaluate", weather, "-k", 4, "--folds", 2).out
    assert max(map(len, out.split("\n\n")[1].splitlines())) <= 80
    assert "…" not in out
    assert "hot, wet" in out
    assert "fewer than 4 features in 2 of 2 folds" in out


def test_an_undefined_metric_is_null(cli, tmp_path):
    path = tmp_path / "twins.arff"
    header = "@relation 't: -C 2'\n@attribute a {0,1}\n@attribute b {0,1}\n@attribute x real\n@data\n"
    path.write_text(header + "0,0,1\n1,1,2\n" * 10)
    assert cli("evaluate", path, "--json").json[0]["average_precision"] is None
    assert "nan" not in cli("evaluate", path).out


def test_more_folds_than_rows(cli, weather):
    assert "200 rows into 201 folds" in cli("evaluate", weather, "--folds", 201).error
