"""Several clients of one job, and replays that are cut off or refused, against one service."""

import json
import subprocess
import sys
import uuid
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from growth import grow, job_on, put
from instances import PATIENCE, Service, until
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from streamsel import StreamSelector
from streamsel.cli import main, replay
from streamsel.connectors import Cluster, JobClient, iter_kafka_columns, iter_kafka_rows
from streamsel.connectors.kafka.log import Log
from streamsel.connectors.kafka.results import read_selections
from streamsel.connectors.kafka.routing import LOCAL
from streamsel.connectors.kafka.topics import ensure_topics
from streamsel.connectors.messages.writing import Writer
from streamsel.service.web import Board

X = np.random.default_rng(0).normal(size=(300, 8))
Y = X[:, [1, 6]] > 0


@pytest.fixture(scope="module")
def served(kafka):
    """The jobs live on partition 0."""
    with Service(kafka, prefix := f"test-{uuid.uuid4().hex[:12]}", partitions=1):
        yield Cluster(kafka, prefix=prefix)


@pytest.fixture
def idle(kafka, prefix):
    ensure_topics(cluster := Cluster(kafka, prefix=prefix), 2)
    return cluster


@pytest.fixture
def play(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(replay, "JOB_SECONDS", PATIENCE)
    pd.DataFrame(X).add_prefix("x").assign(y=Y.sum(axis=1)).to_csv(tmp_path / "t.csv", index=False)

    def run(cluster, job, *words, status=0, after=None):
        """`after` is how many messages are sent before Ctrl-C."""
        left = iter(range(after or 10**6))

        def send(client, message, send=JobClient.send):
            if next(left, None) is None:
                client.flush()
                raise KeyboardInterrupt
            send(client, message)

        where = "--kafka", cluster.address, "--prefix", cluster.prefix, "--job", job
        with monkeypatch.context() as patch:
            patch.setattr(JobClient, "send", send)
            found = main([str(word) for word in ("replay", tmp_path / "t.csv", "--labels", "y", *where, *words)])
        said = " ".join(capsys.readouterr().err.split())
        assert found == (130 if after else status), said
        return said

    return run


def names(cluster, job, **options):
    return [column.name for column in list(iter_kafka_columns(cluster, job, **options))[1:]]


def scores(record):
    return {pick["name"]: pick["score"] for pick in record["selected"]}


def test_another_client_cannot_send_the_rows_in_another_order(served):
    frame = pd.DataFrame(X, index=[f"row{n}" for n in range(len(X))]).add_prefix("x")
    with JobClient(served, "index") as job, JobClient(served, "index") as other:
        job.open(frame["x1"] > 0)
        other.add("x1", frame["x1"])
        other.add("x1", frame["x1"][::-1])
        other.add_many(frame[::-1])
        found = other.wait(PATIENCE, closed=False)
        assert (found["seen"], list(scores(found))) == (1, ["x1"])
        assert ["pandas index" in refusal["cause"] for refusal in job.refusals()] == [True, True]
    assert names(served, "index", errors="skip") == ["x1"]


def test_the_later_of_two_openers_leaves_the_job_alone(served):
    with JobClient(served, "race") as later, JobClient(served, "race") as first:
        later.delete()  # So it does not look before it opens.
        first.open(Y)
        later.open(Y[::-1])
        first.add("mine", X[:, 1])
        first.flush()
        later.add("stray", X[:, 6])
        later.add_many(X)
        later.retract("mine")
        later.close()
        with pytest.raises(ValueError, match="refused to open"):
            later.wait(PATIENCE)
        found = first.selection()
    assert (found["seen"], list(scores(found)), found["closed"]) == (1, ["mine"], False)
    assert names(served, "race", errors="skip") == ["mine"]


def test_unnamed_columns_of_two_clients_are_numbered_by_the_stream(served):
    with JobClient(served, "unnamed") as job, JobClient(served, "unnamed") as other:
        job.open(Y)
        job.add_many(X[:, :4])
        job.flush()
        assert names(served, "unnamed", group="g") == [0, 1, 2, 3]
        other.add_many(X[:, 4:])
        other.close()
        (selector := StreamSelector(Y)).add_many(X)
        assert scores(other.wait(PATIENCE)) == selector.scores
    assert names(served, "unnamed", group="g") == [4, 5, 6, 7]


def test_a_client_without_a_block_flushes_or_says_so(idle):
    with closing(idle.admin()) as admin:
        topic = {"num_partitions": 1, "replication_factor": 1, "configs": {"max.message.bytes": "500"}}
        admin.create_topics({f"{idle.prefix}-small.rows": topic}, wait_for_metadata=True)
    code = f"""
import os
from streamsel.connectors import JobClient
def client(job, prefix={idle.prefix!r}):
    return JobClient({idle.address!r}, job, by="rows", prefix=prefix, config={{"linger_ms": 1200}})
client("collected").add_row({{"n": 1}})
(kept := client("kept")).add_row({{"n": 2}})
(large := client("large", {idle.prefix + "-small"!r})).add_row({{"n": os.urandom(1000).hex()}})
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=PATIENCE)
    assert done.stderr.count("may have lost messages") == done.stderr.count("job 'large' may have lost") == 1
    assert [list(iter_kafka_rows(idle, job)) for job in ("collected", "kept")] == [[({"n": n}, None)] for n in (1, 2)]


def test_a_second_replay_finishes_the_first(served, play):
    assert "checked" not in play(served, "whole")
    play(served, "cut", "--batch", 1, after=6)
    assert "open already" in play(served, "cut", "--batch", 3)
    whole, cut = (read_selections(served)[job] for job in ("whole", "cut"))
    assert [cut[key] for key in ("selected", "seen", "counts")] == [whole["selected"], 8, whole["counts"]]
    assert names(served, "cut") == [f"x{n}" for n in range(8)]


def test_a_second_replay_of_rows_repeats_none(idle, play):
    play(idle, "cut", "--by", "rows", after=100)
    before = list(iter_kafka_rows(idle, "cut", group="g"))
    play(idle, "cut", "--by", "rows")
    whole = list(iter_kafka_rows(idle, "cut"))
    assert [x["x0"] for x, _ in whole] == X[:, 0].tolist()
    assert (before, list(iter_kafka_rows(idle, "cut", group="g"))) == (whole[:100], whole[100:])


def test_replay_fails_with_what_the_service_refuses_or_fails(served, idle, play, tmp_path):
    assert "no service is running, so nothing has checked" in play(idle, "unheard")
    play(served, "full", "-k", 1, "--pin", "x0", after=2)
    assert "the service refused a message of job 'full'" in play(served, "full", "-k", 1, "--pin", "x1", status=1)
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 600))).add_prefix("x")
    wide.assign(y=Y[:, 0]).to_csv(tmp_path / "t.csv", index=False)
    limits = "--max-jobs", 1, "--memory", 6
    with Service(idle.address, idle.prefix, options=limits), JobClient(idle, job_on(0, 0)) as job:
        assert "job 'large' failed: its rows and" in play(idle, "large", "--pin", ",".join(wide), status=1)
        with pytest.raises(ValueError, match=r"job 'large' failed: .*--memory"):
            JobClient(idle, "large").wait(PATIENCE)
        job.open(Y)
        assert "too many open jobs" in play(idle, job_on(0, 0, stem="more"), status=1)


def test_with_wait_replay_succeeds_only_if_the_job_is_finished(served, idle, play):
    assert "error: --wait 1: no service is running" in play(idle, "unheard", "--wait", 1, status=1)
    assert names(idle, "unheard") == [f"x{at}" for at in range(8)]
    play(served, "awaited", "--wait", PATIENCE)
    assert read_selections(served, "awaited")["awaited"]["seen"] == 8
    assert "--wait is a setting of --by columns" in play(idle, "rows", "--by", "rows", "--wait", 1, status=2)


def test_replay_fails_if_its_features_were_overtaken(served, play, monkeypatch):
    batches = Writer.batches
    monkeypatch.setattr(Writer, "batches", lambda *args, **fields: reversed(list(batches(*args, **fields))))
    assert "judged 3 of the 8 features" in play(served, "overtaken", "--batch", 5, status=1)


def test_replay_needs_only_the_right_to_write(broker, prefix, play, monkeypatch):
    ensure_topics(owner := Cluster(broker.address, prefix=prefix), 2)
    rights = [
        (ACLOperation.WRITE, ResourcePattern(ResourceType.TOPIC, owner.topic("features"))),
        (ACLOperation.IDEMPOTENT_WRITE, ResourcePattern(ResourceType.CLUSTER, "kafka-cluster")),
    ]
    with closing(owner.admin()) as admin:
        admin.create_acls([ACL("User:sender", "*", right, ACLPermissionType.ALLOW, on) for right, on in rights])
    with monkeypatch.context() as patch:
        for name, value in broker.login("sender").items():
            patch.setenv(f"STREAMSEL_KAFKA_{name.upper()}", value)
        sender = Cluster(broker.sasl.address, prefix=prefix)
        play(sender, "a", "--replace", "--batch", 1, after=4)
        assert "nothing here has checked" in play(sender, "a")
    assert len(names(owner, "a")) == 8


def test_deleting_and_replacing_reach_every_partition(idle, play):
    play(idle, job := job_on(0, 1), "--replace")
    with closing(Log(idle, "features")) as log:
        [record] = log.read({0: 0}, log.ends([0]))
    assert (record.key, LOCAL in dict(record.headers), b"delete" in record.value) == (job.encode(), True, True)
    assert len(names(idle, job)) == 8


def test_the_newest_selection_wins_and_a_tombstone_hides_only_its_own(idle):
    def select(partition, seen, time):
        record = json.dumps({"v": 1, "seen": seen, "closed": False, "selected": []}).encode()
        put(idle, "selected", "a", record if seen else None, partition, timestamp_ms=time)

    def shown():
        return json.loads(board.jobs()["a"])["seen"]

    board = Board(idle)
    select(0, 2, time=2000)
    select(1, 1, time=1000)
    assert read_selections(idle)["a"]["seen"] == shown() == 2
    select(1, None, time=3000)
    assert read_selections(idle)["a"]["seen"] == 2
    grow(idle, "selected", 3)
    select(2, 3, time=4000)
    until(lambda: shown() == 3)


def test_a_client_overtakes_nothing_when_partitions_are_added_twice(kafka, prefix):
    rng, cluster, sent = np.random.default_rng(1), Cluster(kafka, prefix=prefix), []

    def add():
        sent.append(values := rng.normal(size=len(Y)) + Y[:, 0] * (len(sent) % 3))
        job.add_many(values[:, None])
        return job.sent()

    with Service(kafka, prefix, partitions=1) as service, JobClient(cluster, job_on(0, 1, 2)) as job:
        job.open(Y)
        job.wait(PATIENCE, closed=False)
        service.stop(service.instances[0])
        grow(cluster, "features", 2)
        until(lambda: 1 in add())
        grow(cluster, "features", 3)
        until(lambda: add() and job._sender._count == 3)
        assert 2 not in add()
        service.start()
        job.wait(PATIENCE, closed=False)
        until(lambda: job.wait(PATIENCE, closed=False) and 2 in add())
        (selector := StreamSelector(Y)).add_many(np.column_stack(sent))
        found = job.wait(PATIENCE, closed=False)
    assert (found["seen"], scores(found)) == (selector.seen, selector.scores)


def test_a_client_that_cannot_learn_the_homes_stays(kafka, prefix):
    def add():
        job.add_many(X[:, :1])
        return job.sent()

    ensure_topics(cluster := Cluster(kafka, prefix=prefix), 1)
    grow(cluster, "features", 2)
    with JobClient(cluster, name := job_on(0, 1, 2)) as job:
        job.open(Y)
        grow(cluster, "features", 3)
        until(lambda: add() and job._sender._count == 3)
        assert list(add()) == [1]
        job.close()
        with Service(kafka, prefix, partitions=1):
            found = job.wait(PATIENCE)
    assert not found["refused"]
    assert names(cluster, name) == list(range(found["seen"]))


def test_a_job_goes_on_when_partitions_are_added(served):
    """It comes last, since it grows the shared topic."""
    rng, name, sent = np.random.default_rng(1), job_on(0, 1), []

    def add():
        sent.append(values := rng.normal(size=len(Y)))
        job.add_many(values[:, None])
        return 1 in job.sent()

    with JobClient(served, name) as job:
        job.open(Y)
        add()
        grow(served, "features", 2)
        until(add)
        job.add_many(X)
        (selector := StreamSelector(Y)).add_many(np.column_stack([*sent, X]))
        found = job.wait(PATIENCE, closed=False)
        assert (found["seen"], scores(found)) == (selector.seen, selector.scores)
        assert names(served, name) == list(range(selector.seen))
        job.delete()
        job.open(Y[:, 0])
        job.close()
    assert JobClient(served, name).wait(PATIENCE)["seen"] == 0
    assert names(served, name) == []
