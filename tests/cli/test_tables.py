import json

import numpy as np
import polars as pl
import pytest

from streamsel.methods import METHODS


@pytest.fixture
def houses(tmp_path):
    rng = np.random.default_rng(0)
    area, town = rng.uniform(40, 200, 300).round(1), rng.integers(3, size=300)
    columns = {"id": [f"house-{at}" for at in range(300)], "area": area, "zip": [f"0{code}100" for code in town]}
    columns |= {"noise": rng.normal(size=300), "price": area + 80 * (town == 1)}
    pl.DataFrame(columns).write_csv(tmp_path / "houses.csv")
    return tmp_path / "houses.csv"


@pytest.mark.parametrize("method", METHODS)
def test_the_summary_names_categories_and_identifiers(cli, houses, method):
    ran = cli("select", "--labels", "Price", houses, "--method", method, "-k", 2, "--json")
    assert "area" in [pick["name"] for pick in ran.json["selected"]]
    assert "Taken as categories: zip.\n" in ran.err
    assert "Left out as identifiers: id.\n" in ran.err


def test_the_output_has_the_format_of_its_name(cli, houses, tmp_path):
    assert cli("select", houses, "--labels", "price", "--output", tmp_path / "small.parquet").status == 0
    small = pl.read_parquet(tmp_path / "small.parquet")
    assert small.columns == ["area", "zip", "price"]
    assert small.equals(pl.read_csv(houses, schema_overrides={"zip": pl.String})[small.columns])
    assert "not .xlsx" in cli("select", houses, "--labels", "price", "--output", tmp_path / "small.xlsx").error


def test_a_table_needs_labels(cli, houses):
    assert "likely columns: 'price'" in cli("select", houses).error


def test_ignored_columns_are_not_features(cli, houses, weather):
    assert cli("select", houses, "--labels", "price", "--ignore", "id,area", "--json").json["features"] == 2
    assert cli("select", weather, "--ignore", "heat", "rain", "--json").json["selected"][0]["name"] == "copy"
    assert "did you mean 'heat'" in cli("select", weather, "--ignore", "haet").error


def test_evaluate_takes_a_table(cli, houses):
    (result,) = cli("evaluate", houses, "--labels", "price", "--folds", 3, "--json").json
    assert result["r2"] > 0.9


@pytest.mark.parametrize(("by", "count"), [("columns", 6), ("rows", 301)])
def test_replay_takes_a_table(cli, houses, by, count):
    ran = cli("replay", houses, "--labels", "price", "--by", by)
    assert [json.loads(line)["job"] for line in ran.out.splitlines()] == ["houses"] * count
