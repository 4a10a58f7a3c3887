import json
import re
import signal
from contextlib import closing
from urllib.request import urlopen

import pytest
from events import PATIENCE, Topic, Watch, names, orders

from streamsel.cli import main
from streamsel.cli.ranked import ranked_record
from streamsel.connectors import Cluster
from streamsel.connectors.kafka.results import read_selections
from streamsel.connectors.kafka.topics import ensure_topics
from streamsel.connectors.kafka.watched import WatchRecord
from streamsel.methods import METHODS
from streamsel.transformers.paced import paced

OPTIONS = "--labels", "returned", "--ignore", "id", "--window", 400


@pytest.fixture
def cli(capsys, kafka, prefix):
    ensure_topics(Cluster(kafka, prefix=prefix), 2)

    def run(*words, status=0):
        found = main([*map(str, words), "--kafka", kafka, "--prefix", prefix])
        out, err = capsys.readouterr()
        assert found == status, err
        return err if status else out

    return run


def test_it_follows_a_change_of_driver_across_a_kill(cli, kafka, prefix):
    topic = Topic(kafka, prefix, 3)
    topic.send(orders(3000, "a"), [0] * 2950 + [1] * 50)
    with Watch(topic, prefix, *OPTIONS) as watch:
        assert names(watch.record(events=400)) == ["sensor.a"]
        topic.send([b"oops", None, {"id": 1}, *orders(150, "b", 1)])  # It goes quiet in the middle of a period.
        record = watch.record(events=550, bad=1, empty=1, unlabelled=1)
        assert record["watch"]["latest_bad"][0]["offset"] == 2950
        assert "sensor.b" in names(record)
    topic.send(orders(100, "b", 2))
    with Watch(topic, prefix, *OPTIONS, "--http", 0) as watch:
        record = watch.record(events=400)
        assert (record["rows"], set(names(record))) == (400, {"sensor.a", "sensor.b"})
        topic.send(orders(200, "b", 3))
        record = watch.record(events=600)
        assert names(record) == ["sensor.b"]  # After 450 of the 800 events in two windows.
        assert record["explained"] == pytest.approx(record["selected"][0]["score"])
        with urlopen(re.search(r"http://\S+", watch.log())[0] + "api/jobs") as page:
            assert [(job["job"], job["kept"]) for job in json.load(page)] == [(prefix, 1)]
        assert "watching" in cli("status")
        assert re.search(r"600 labelled events.*offset 2950: it is not JSON.*sensor\.b", cli("status", prefix), re.S)
        assert watch.end(signal.SIGTERM) == 0
    assert "is stopped" in cli("status", prefix)
    assert f"is the watch of topic {prefix}" in cli("watch", "other", "--job", prefix, "--remove", status=1)
    cli("watch", prefix, "--remove")
    assert "No jobs" in cli("status")
    assert "no watch" in cli("watch", prefix, "--remove", status=1)


def test_it_survives_a_restart_of_the_broker(own_broker, prefix):
    topic = Topic(own_broker.address, prefix, 2)
    events = [
        event | {"shop": {"id": event["id"] % 50, "mail": "m"}, "w": 1 + event["id"] % 2} for event in orders(300, "a")
    ]
    topic.send([*events, events[0] | {"w": -1}])
    steering = "--pin", "sensor.e", "--groups", "shop.id", "--weights", "w", "--ignore", "shop", "--labels", "retruned"
    with Watch(topic, prefix, *OPTIONS, *steering) as watch:
        record = watch.record(events=300, bad=1)
        assert (set(names(record)), record["pinned"], record["seen"]) == ({"sensor.a", "sensor.e"}, ["sensor.e"], 5)
        assert "label 'retruned'; did you mean 'returned'?" in record["notices"][0]
        assert record["notices"][0] in watch.log()
        own_broker.restart()
        topic.send(orders(400, "c", 1))
        assert set(names(watch.record(events=700))) == {"sensor.c", "sensor.e"}
        watch.end(signal.SIGTERM)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_is_kept_current(method):
    selector = paced(method, k=1, window=200)
    learn = selector.start("job")
    for driver in "ab":
        for event in orders(200, driver):
            learn(event["sensor"], {"returned": event["returned"]}, 1.0)
        assert names(ranked_record(*selector.select(), 1)) == [driver]


def test_categories_show_by_name():
    selector = paced("omsfs", k=1, window=200)
    learn = selector.start("job")
    for at, city in enumerate(["Oslo", "Lima", "Lima", "Pune"] * 80):
        learn({"noise": at % 7, "city": city}, {"returned": city == "Lima"}, 1.0)
    (response,) = ranked_record(*selector.select(), 1)["view"]["responses"]
    means = dict(zip(response["groups"], response["series"][0]["means"], strict=True))
    assert (response["kind"], means) == ("levels", {"Lima": 1, "Oslo": 0, "Pune": 0})


def test_a_service_job_keeps_its_name_and_status_shows_its_troubles(cli, kafka, prefix):
    Topic(kafka, prefix)
    old = {"v": 1, "seen": 0, "closed": False, "selected": []}
    with closing(Cluster(kafka).producer()) as producer:
        for name, record in (prefix, old), ("big", old | {"failed": "not enough memory", "refused": 2}):
            producer.send(f"{prefix}.selected", json.dumps(record).encode(), name.encode()).get(PATIENCE)
    assert "is a job of the service" in cli("watch", prefix, *OPTIONS, status=1)
    assert "is a job of the service" in cli("watch", prefix, "--remove", status=1)
    assert cli("status", prefix).startswith(f"Job {prefix} is open.\nSelected")
    assert re.search(r"has failed.*not enough memory.*refused 2 messages", cli("status", "big"), re.S)
    assert re.search(r"big\W+failed.*big: It failed: not enough memory", cli("status"), re.S)


@pytest.mark.usefixtures("cli")
def test_a_record_of_any_size_has_one_writer(kafka, prefix):
    def record(started, size):
        watch = {"topic": "t", "started": started, "updated": "2020-01-01T00:00:00+00:00"}
        return {"v": 1, "seen": 0, "closed": False, "selected": [], "notices": ["x" * size], "watch": watch}

    cluster = Cluster(kafka, prefix=prefix)
    with closing(WatchRecord(cluster, "j", "t")) as first, closing(WatchRecord(cluster, "j", "t")) as second:
        for writer, written in (first, record("1", 2_500_000)), (second, record("2", 1)):
            writer.publish(written)
            assert read_selections(cluster) == {"j": written}
        with pytest.raises(ValueError, match="a later watch"):
            first.publish(record("1", 1))
        first.remove()
        with pytest.raises(ValueError, match="was removed"):
            second.publish(record("2", 1))


def test_mistakes(cli):
    assert "--labels" in cli("watch", "t", status=2)
    assert "named twice" in cli("watch", "t", "--labels", "a,b", "--ignore", "b", status=2)
    assert "takes no --pin" in cli("watch", "t", "--labels", "a", "--method", "mfwig", "--pin", "b", status=2)
    assert "no topic missing" in cli("watch", "missing", "--labels", "a", status=1)
