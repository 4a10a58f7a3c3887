import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
from growth import grow, job_on, put
from kafka import TopicPartition

from streamsel import IGMRMR
from streamsel.connectors import BrokerError, Cluster, JobClient, MessageError, iter_kafka_columns, iter_kafka_rows
from streamsel.connectors.kafka.history import History
from streamsel.connectors.kafka.log import Log
from streamsel.connectors.kafka.outputs import DecisionsTopic
from streamsel.connectors.kafka.topics import ensure_topics
from streamsel.connectors.messages.codec import in_parts
from streamsel.connectors.messages.writing import Writer
from streamsel.data.streams import Column, Labels

X = np.random.default_rng(0).normal(size=(100, 4))
Y = X[:, :2] > 0
SPAM = {"name": "spam", "values": [0, 1]}


@pytest.fixture
def cluster(kafka, prefix):
    """One partition, so that all jobs share it."""
    cluster = Cluster(kafka, prefix=prefix)
    ensure_topics(cluster, 1)
    return cluster


def names(stream):
    return ["labels" if isinstance(it, Labels) else it.name if isinstance(it, Column) else ~it.name for it in stream]


def send(cluster, *values):
    with closing(cluster.producer()) as producer:
        for value in values:
            producer.send(cluster.topic("features"), key=b"a", value=value).get(30)


def test_a_group_resumes_at_the_item_in_hand_and_leaves_other_jobs(cluster):
    with JobClient(cluster, "b") as other, JobClient(cluster, "a") as job:
        other.open(Y)
        other.add("own", X[:, 0])
        other.flush()
        job.open(Y)
        job.add_many(X)
        assert names(iter_kafka_columns(cluster, "b", group="g")) == ["labels", "own"]
        job.retract(3)
        job.close()
    with closing(iter_kafka_columns(cluster, "a", group="g")) as stream:
        assert names(islice(stream, 4)) == ["labels", 0, 1, 2]
    assert names(iter_kafka_columns(cluster, "a", group="g", follow=True)) == ["labels", 2, 3, ~3]
    assert names(iter_kafka_columns(cluster, "a", group="g", follow=True)) == ["labels"]
    assert names(iter_kafka_columns(cluster, "b", group="g")) == ["labels"]
    IGMRMR(k=2).learn_features(iter_kafka_columns(cluster, "a"))


@pytest.mark.parametrize("room", [0, 1, 10**9])
def test_what_is_held_from_the_search_and_what_is_read_again_join_up(cluster, monkeypatch, room):
    monkeypatch.setattr("streamsel.connectors.kafka.history.HELD_BYTES", room)
    monkeypatch.setattr("streamsel.connectors.kafka.log.FEATURES_FETCH", 1)
    with JobClient(cluster, "a") as job:
        job.open(Y)
        for at in range(4):
            job.add(at, X[:, at])
            job.flush()
        job.close()
    assert names(iter_kafka_columns(cluster, "a", follow=bool(room))) == ["labels", *range(4)]


def test_half_the_parts_are_not_consumed(cluster):
    values, writer = np.arange(200_000.0), Writer()
    first, second = writer.records(writer.feature(writer.vector("long", values)))
    with JobClient(cluster, "a") as job:
        job.open(values)
        job.flush()
        send(cluster, first)
        job.retract(0)
    assert names(iter_kafka_columns(cluster, "a", group="g")) == ["labels", ~0]
    send(cluster, second)
    labels, column = iter_kafka_columns(cluster, "a", group="g")
    np.testing.assert_array_equal([labels.values, column.values], [values, values])


def test_a_job_that_was_opened_again_yields_the_present_one(cluster):
    with JobClient(cluster, "a") as job:
        job.open(Y)
        job.add("old", X[:, 0])
        job.close()
        assert names(iter_kafka_columns(cluster, "a", group="g")) == ["labels", "old"]
        job.delete()
        with pytest.raises(ValueError, match=r"no job 'a'.*deleted"):
            next(iter_kafka_columns(cluster, "a"))
        job.open(Y[:50])
        job.open(Y[:50])
        job.add("new", X[:50, 0])
    for group in None, "g":
        assert names(iter_kafka_columns(cluster, "a", group=group)) == ["labels", "new"]


def test_following_goes_on_until_the_close(cluster):
    stream = iter_kafka_columns(cluster, "a", follow=True)
    with ThreadPoolExecutor() as pool, JobClient(cluster, "a") as job:
        labels = pool.submit(next, stream)
        job.open(Y)
        assert labels.result(60).names == [0, 1]
        job.add("late", X[:, 0])
        assert next(stream).name == "late"
        job.close()
    assert list(stream) == []


def test_a_row_stream_that_is_waited_for_may_start_with_a_deletion(cluster, caplog):
    with ThreadPoolExecutor() as pool, JobClient(cluster, "a", by="rows") as job:
        rows = pool.submit(list, iter_kafka_rows(cluster, "a", follow=True))
        while "waiting for it" not in caplog.text and not rows.done():
            time.sleep(0.01)
        job.delete()
        job.add_row({"n": 1}, True)
        job.delete()
    assert rows.result() == [({"n": 1}, True)]


def test_a_reader_that_only_waited_leaves_no_bookmark(cluster, monkeypatch):
    def interrupted(history, start, follow=False):
        yield from islice(events(history, start, follow), 1 if follow else None)
        if follow:
            raise KeyboardInterrupt

    events = History.events
    with JobClient(cluster, "a", by="rows") as job:
        job.delete()
    with monkeypatch.context() as patch:
        patch.setattr(History, "events", interrupted)
        with pytest.raises(KeyboardInterrupt):
            list(iter_kafka_rows(cluster, "a", follow=True, group="g"))
    with pytest.raises(ValueError, match="there is no job"):
        list(iter_kafka_rows(cluster, "a", group="g"))


@pytest.mark.parametrize(
    "fault",
    [{"alpha": 7}, {"labels": [{"name": j, "values": [2], "levels": ["x"]} for j in "ab"]}, {"labels": [SPAM, SPAM]}],
)
def test_an_opening_that_the_service_refuses_opens_nothing(cluster, fault):
    opening = {"v": 1, "type": "open", "labels": [SPAM]}
    send(cluster, json.dumps(opening | fault).encode(), json.dumps(opening).encode())
    assert [labels.names for labels in iter_kafka_columns(cluster, "a")] == [["spam"]]


def test_a_bad_message_raises_until_it_is_skipped(cluster, caplog):
    with JobClient(cluster, "a") as job:
        job.open(Y)
        job.flush()
        send(cluster, b'{"v":1,"type":"feature","name":"short","values":[1]}', b"{", None)
        job.add("good", X[:, 0])
    for _ in range(2):
        with pytest.raises(MessageError, match=r"\.features, partition 0, offset 1: column 'short': it has 1 rows"):
            list(iter_kafka_columns(cluster, "a", group="g"))
    assert names(iter_kafka_columns(cluster, "a", group="g", errors="skip")) == ["labels", "good"]
    assert caplog.text.count("skipped a message") == 3


def test_rows_resume_and_an_aged_out_offset_is_said(cluster):
    rows = [({"n": n, "sky": "clear", "wind": None}, {"hot": n > 2}) for n in range(6)]
    with JobClient(cluster, "a", by="rows") as job:
        for row in rows:
            job.add_row(*row)
        job.close()
    for group in "g", "slow":
        with closing(iter_kafka_rows(cluster, "a", group=group)) as stream:
            assert list(islice(stream, 3)) == rows[:3]
    assert list(iter_kafka_rows(cluster, "a", group="g", follow=True)) == rows[2:]
    assert list(iter_kafka_rows(cluster, "a", group="g", follow=True)) == []
    with closing(cluster.admin()) as admin:
        admin.delete_records({TopicPartition(cluster.topic("rows"), 0): 5})
    with pytest.raises(BrokerError, match="aged out"):
        next(iter_kafka_rows(cluster, "a", group="slow"))
    with pytest.raises(ValueError, match="no job 'b'"):
        next(iter_kafka_rows(cluster, "b"))


def test_a_decision_in_parts_is_read_whole(cluster):
    reason = "long " * 200_000
    decision = {"sequence": 0, "feature": "x", "outcome": "added", "reason": reason, "removed": []}
    with closing(cluster.producer()) as producer:
        for value in b'{"type": "counts"}', *in_parts(json.dumps(decision).encode(), "json"):
            producer.send(cluster.topic("decisions"), key=b"a", value=value).get(30)
    with closing(DecisionsTopic(cluster, "a")) as topic:
        assert [found and found.reason for found in topic.read()] == [None, None, reason]


def test_a_missing_topic_is_said(kafka, prefix):
    with pytest.raises(BrokerError, match=f"there is no topic {prefix}.rows"):
        next(iter_kafka_rows(kafka, "a", prefix=prefix, follow=True))


def test_unfinished_parts_end_with_their_job(cluster):
    values, writer = np.arange(200_000.0), Writer()
    first, second = writer.records(writer.feature(writer.vector("long", values)))
    with JobClient(cluster, "a") as job:
        send(cluster, first)
        job.delete()
        job.open(values)
        send(cluster, second)
        job.close()
        closed_at = job.sent()[0][-1]
    assert names(iter_kafka_columns(cluster, "a", group="g")) == ["labels"]
    with closing(cluster.consumer(group_id="g:a")) as consumer:
        assert consumer.committed(TopicPartition(cluster.topic("features"), 0)) == closed_at


@pytest.mark.parametrize("own_client", [True, False])
def test_rows_are_read_in_order_across_added_partitions(cluster, own_client):
    def add(n, partition):
        if own_client:
            JobClient(cluster, job, by="rows").add_row({"n": n})
        else:
            put(cluster, "rows", job, json.dumps({"v": 1, "type": "row", "x": {"n": n}}).encode(), partition)

    def numbers(rows):
        return [x["n"] for x, _ in rows]

    job = job_on(0, 1, 2, 1)
    add(0, 0)
    with closing(iter_kafka_rows(cluster, job, follow=True)) as followed:
        assert numbers(islice(followed, 1)) == numbers(iter_kafka_rows(cluster, job, group="g")) == [0]
        for count, partition in (2, 1), (3, 2), (4, 1):
            grow(cluster, "rows", count)
            add(count - 1, partition)
        assert numbers(islice(followed, 3)) == [1, 2, 3]
    assert numbers(iter_kafka_rows(cluster, job)) == [0, 1, 2, 3]
    assert numbers(iter_kafka_rows(cluster, job, group="g")) == [1, 2, 3]
    assert numbers(iter_kafka_rows(cluster, job, group="g")) == []


def test_a_topic_that_never_grew_is_read_on_one_partition(kafka, prefix):
    cluster, name = Cluster(kafka, prefix=prefix), job_on(0, 1, 2)
    ensure_topics(cluster, 3)
    with JobClient(cluster, name) as job:
        job.delete()  # It leaves a record on every partition.
    with closing(Log(cluster, "features")) as log:
        assert list(History(log, name).ends) == [2]
