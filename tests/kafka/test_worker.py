"""The worker's refusals, on the real broker."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from kafka import TopicPartition

from streamsel.connectors.kafka.cluster import BrokerError, Cluster
from streamsel.connectors.kafka.log import Log
from streamsel.connectors.kafka.topics import ensure_topics, read_table
from streamsel.service.lane import DamagedState
from streamsel.service.worker import Worker

FLAGS = [0, 1] * 20
OPEN = {"v": 1, "type": "open", "labels": [{"name": "spam", "values": FLAGS}]}
FEATURE = {"v": 1, "type": "feature", "name": "offer", "values": FLAGS}
CLOSE = {"v": 1, "type": "close"}


@pytest.fixture
def cluster(kafka, prefix):
    cluster = Cluster(kafka, prefix=prefix)
    ensure_topics(cluster, 1)
    return cluster


def send(cluster, *messages, kind="features", key=b"mail"):
    with closing(cluster.producer()) as producer:
        for message in messages:
            value = message if isinstance(message, bytes) else json.dumps(message).encode()
            producer.send(cluster.topic(kind), value, key).get(30)


@contextmanager
def serving(cluster, **options):
    worker = Worker(cluster, **options)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(worker.run)
        try:
            yield running
        finally:
            worker.stop()


def closed_job(cluster, running):
    for _ in range(300):
        assert not running.done(), running.exception()
        if (job := json.loads(read_table(cluster, "selected").get(b"mail", b"{}"))).get("closed"):
            return job
        time.sleep(0.2)
    pytest.fail("the job never closed")


def errors(cluster):
    with closing(Log(cluster, "errors")) as log:
        return [json.loads(record.value) for record in log.read(log.beginnings([0]), log.ends([0]))]


def test_bad_messages_go_to_the_errors_topic_and_stall_no_job(cluster):
    send(cluster, OPEN, b"\xff\x00junk", FEATURE | {"values": [1]}, FEATURE, OPEN, CLOSE)
    with serving(cluster) as running:
        job = closed_job(cluster, running)
    assert (job["seen"], [pick["name"] for pick in job["selected"]]) == (1, ["offer"])
    assert [(error["topic"], error["partition"], error["offset"]) for error in errors(cluster)] == [
        (cluster.topic("features"), 0, offset) for offset in (1, 2)
    ]


def test_input_that_aged_out_stops_the_service_unless_it_is_told_to_go_on(cluster):
    send(cluster, FEATURE, FEATURE, OPEN, FEATURE, CLOSE)
    with closing(cluster.admin()) as admin:
        admin.delete_records({TopicPartition(cluster.topic("features"), 0): 2})
    with serving(cluster) as running, pytest.raises(BrokerError, match=r"offsets 0 to 1 .* aged out"):
        running.result(120)
    with serving(cluster, skip_aged_out=True) as running:
        assert closed_job(cluster, running)["seen"] == 1
    assert ["aged out" in error["cause"] for error in errors(cluster)] == [True]


def test_state_that_cannot_be_read_stops_the_service(cluster):
    send(cluster, b"\x82\xa6format\x09\xa6offset\x00", kind="state", key=b"\0place")
    with serving(cluster) as running, pytest.raises(DamagedState, match="partition 0: it has format 9"):
        running.result(120)
