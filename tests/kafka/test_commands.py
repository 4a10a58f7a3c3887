import json

import numpy as np
import pytest
from instances import PATIENCE, Service

from streamsel.cli import main
from streamsel.connectors import JobClient, iter_arff_rows, iter_kafka_rows


@pytest.fixture
def cli(capsys, monkeypatch):
    monkeypatch.delenv("STREAMSEL_KAFKA", raising=False)
    monkeypatch.setenv("COLUMNS", "120")

    def run(*words, status=0):
        found = main([str(word) for word in words])
        out, err = capsys.readouterr()
        assert found == status, err
        return err if status else out

    return run


@pytest.fixture
def file(tmp_path):
    """Numeric and nominal attributes, with a value in twenty missing."""
    random = np.random.default_rng(0)
    lines = ["@relation 'farm: -C -2'", "@attribute '[red]heat' numeric", "@attribute rain numeric"]
    lines += ["@attribute soil {clay,sand,loam}", "@attribute hot {0,1}", "@attribute wet {0,1}", "@data"]
    for heat, rain in random.normal(size=(300, 2)).round(2):
        row = heat, rain, ["clay", "sand", "loam"][int(heat > 0) + int(rain > 0)], int(heat > 0), int(rain > 0)
        lines.append(",".join("?" if random.random() < 0.05 else str(cell) for cell in row))
    (tmp_path / "farm.arff").write_text("\n".join(lines))
    return tmp_path / "farm.arff"


def test_replay_selects_as_select_does(cli, file, kafka, prefix):
    where = "--kafka", kafka, "--prefix", prefix
    with Service(kafka, prefix, partitions=2):
        assert "No jobs" in cli("status", *where)
        for settings, sending in [
            (["--labels", "soil"], ["--format", "json"]),
            (["--labels", "rain", "--rule", "pairwise"], ["--batch", 2]),
            (["--labels", "wet", "--alpha", 0.001], ["--rate", 1000]),
            (["-k", 3], []),
        ]:
            cli("replay", file, *settings, *sending, "--replace", *where)
            JobClient(kafka, "farm", prefix=prefix).wait(PATIENCE)
            found = json.loads(cli("status", "--json", *where))["farm"]
            expected = json.loads(cli("select", file, *settings, "--json"))
            assert found["selected"] == expected["selected"] != []
            assert (found["seen"], found["rows_left_out"]) == (expected["features"], expected["rows_left_out"])
    assert "[red]heat" in cli("status", *where)
    assert "[red]heat" in cli("status", "--job", "farm", *where)
    assert "no job 'other'" in cli("status", "--job", "other", *where, status=1)
    assert "is closed" in cli("replay", file, *where, status=1)
    with JobClient(kafka, "taken", prefix=prefix) as job:
        job.open([0, 1])
    assert "other labels" in cli("replay", file, "--job", "taken", *where, status=1)


def test_replay_by_rows(cli, file, kafka, prefix):
    words = "replay", file, "--by", "rows", "--kafka", kafka, "--prefix", prefix
    cli(*words)
    assert "is closed" in cli(*words, status=1)
    cli(*words, "--replace", "--format", "json")
    assert list(iter_kafka_rows(kafka, "farm", prefix=prefix, follow=True)) == list(iter_arff_rows(file))


def test_without_a_broker_replay_prints(cli, file):
    messages = [json.loads(line) for line in cli("replay", file, "-k", 2).splitlines()]
    assert [message["type"] for message in messages] == ["open", "feature", "feature", "feature", "close"]
    assert {message["job"] for message in messages} == {"farm"}
    assert messages[3]["levels"] == ["clay", "sand", "loam"]


def test_mistakes(cli, file):
    assert "--by columns" in cli("replay", file, "--by", "rows", "-k", 2, status=2)
    assert "needs --kafka" in cli("replay", file, "--format", "msgpack", status=2)
    assert "--job" in cli("replay", "-", status=2)
    assert "--job" in cli("replay", file, "--job", "", status=2)
    assert "STREAMSEL_KAFKA" in cli("status", status=2)
