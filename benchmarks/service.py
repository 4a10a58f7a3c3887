"""The service on a real broker, with default settings but for pauses: throughput, latency and takeover."""

import signal
import tempfile
import time
from collections import deque
from contextlib import contextmanager
from functools import partial

import numpy as np
from kafka import KafkaConsumer, TopicPartition

from benchmarks.cases import table
from benchmarks.common import best_times, heading, row
from streamsel import OMSFS
from streamsel.connectors import JobClient, iter_kafka_columns
from tests.broker import temporary_broker
from tests.faults import Job, finish, flags_that_all_matter, million_rows
from tests.instances import Service
from tests.office import Office, feature, opening

LABELS, K, REPEATS = 10, 20, 3
# Rows, columns in a message, and columns in all.
LOADS = [(100, 1, 30_000), (2_000, 1, 6_000), (100, 500, 100_000), (2_000, 50, 6_000)]
FAIR_SECONDS = 150
PROBES, PROBES_A_SECOND, TAKEOVERS = 300, 20, 3


def main():
    with temporary_broker() as broker:
        throughput(broker.address)
        iteration(broker.address)
        latency(broker.address)
        takeover(broker.address)
        fairness(broker.address)
    state_written()


def stream(rows, columns):
    """Return labels, and columns of which one in a hundred tells of a label."""
    rng = np.random.default_rng(0)
    causes, X = rng.standard_normal((rows, LABELS)), rng.standard_normal((columns, rows)).T
    useful = np.arange(0, columns, 100)
    X[:, useful] += rng.uniform(0.2, 2, len(useful)) * causes[:, rng.integers(LABELS, size=len(useful))]
    return X, causes > 0.5


@contextmanager
def pausable_service(address, prefix, options=()):
    """A service on one partition that stays in its group while it is paused, or its joining again would be timed."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as settings:
        print("session_timeout_ms = 120000", file=settings, flush=True)
        with Service(address, prefix, 1, ["--kafka-config", settings.name, *options]) as service:
            yield service


def throughput(address):
    heading("Throughput, columns a second", "rows", "columns a message", "bare consumer", "service", "ratio")
    with pausable_service(address, "throughput") as service:
        for rows, batch, columns in LOADS:
            X, Y = stream(rows, columns)
            jobs = [f"{rows}-{batch}-{columns}-{turn}" for turn in range(REPEATS)]
            turns = [backlog_times(service, job, X, Y, batch) for job in jobs]
            bare, served = columns / np.min(turns, axis=0)
            row(f"{rows:,}", batch, f"{bare:,.0f}", f"{served:,.0f}", f"{served / bare:.2f}")


def backlog_times(service, job, X, Y, batch):
    """Time a bare consumer, and then the service, on a backlog that was written while the service was paused."""
    partition, process = TopicPartition(f"{service.prefix}.features", 0), service.instances[0].process
    service.open_job(job, Y, k=K)
    service.add(job, X[:, :1], ["first"])
    service.wait_seen({job: 1})
    consumer = KafkaConsumer(bootstrap_servers=service.address, enable_auto_commit=False)
    consumer.assign([partition])
    start = consumer.end_offsets([partition])[partition]
    process.send_signal(signal.SIGSTOP)
    for first in range(0, X.shape[1], batch):
        service.add(job, X[:, first : first + batch], range(first, first + batch))
    service.flush()
    consumer.seek(partition, start)
    left, began = X.shape[1] // batch, time.perf_counter()
    while left > 0 and time.perf_counter() < began + 60:
        left -= len(consumer.poll(1000).get(partition, ()))
    bare = time.perf_counter() - began
    consumer.close()
    began = time.perf_counter()
    process.send_signal(signal.SIGCONT)
    service.wait_seen({job: 1 + X.shape[1]})
    return bare, time.perf_counter() - began


def iteration(address):
    heading("Microseconds a sparse column", "rows x columns", "values a column", "`iter_kafka_columns`", "with OMSFS")
    for rows, columns in (2000, 500_000), (20_000, 20_000):
        X, Y = table(rows, columns, density=0.005)
        with JobClient(address, "job", prefix=(prefix := f"iteration{rows}")) as job:
            job.open(Y)
            job.add_many(X)
            job.close()
        read = partial(iter_kafka_columns, address, "job", prefix=prefix)
        works = lambda read=read: deque(read(), 0), lambda read=read: OMSFS(50).learn_features(read())
        times = best_times(*works, repeats=2) * 1e6 / columns
        row(f"{rows:,} x {columns:,}", X.nnz // columns, *(f"{micros:.1f}" for micros in times))


def latency(address):
    heading("From send to visible decision", "features a second", "features", "p50 ms", "p99 ms", "most ms")
    X, Y = stream(2_000, PROBES + 10)
    pauses, sent = np.random.default_rng(0).exponential(1 / PROBES_A_SECOND, X.shape[1]), []
    with Service(address, "latency") as service:
        service.open_job("job", Y, k=K, decisions="all")
        for place, pause in enumerate(pauses):
            sent.append(time.perf_counter())
            service.add("job", X[:, [place]], [place])
            time.sleep(pause)
            if place < len(pauses) - PROBES:
                service.wait_seen({"job": place + 1})
        service.wait_seen({"job": len(sent)})
        delays = 1000 * np.subtract(service.outputs.arrivals["job"], sent)[-PROBES:]
    row(PROBES_A_SECOND, PROBES, *(f"{delay:.0f}" for delay in np.percentile(delays, [50, 99, 100])))


def takeover(address):
    heading("From SIGKILL to the next visible decision", "jobs", "taken over by", "seconds")
    X, Y = stream(2_000, 100)
    with Service(address, "takeover") as service:
        jobs, times = [Job(service, f"job-{number}", Y, k=K) for number in range(8)], []

        def advance():
            for job in jobs:
                job.add(X)
            service.wait_seen({job.name: job.sent for job in jobs})

        for _ in range(TAKEOVERS):
            service.start()
            advance()
            service.kill(service.instances[0])
            began = time.perf_counter()
            advance()
            times.append(time.perf_counter() - began)
        finish(service, jobs)
    row("8 of 2,000 rows", "a running instance", ", ".join(f"{seconds:.1f}" for seconds in times))
    with Service(address, "million", partitions=1) as service:
        row("1 of 1,000,000 rows", "a new process", f"{million_rows(service):.1f}")


def fairness(address):
    heading(
        "Small jobs on the partition of one with k=5,000 and 9,000 sparse features",
        "jobs",
        "p50 s",
        "most s",
        "its features judged",
    )
    (X, Y), rng, times = stream(2_000, 100), np.random.default_rng(0), []
    words, tags = rng.random((20_000, 9_000), np.float32) < 0.004, np.zeros((20_000, 300), bool)
    for word, rows in enumerate(words.T):
        tags[:, word % 300] |= rows
    with Service(address, "fairness", partitions=1) as service:
        start = time.perf_counter()
        service.open_job("large", tags, k=5_000)
        service.add_flags("large", words)
        service.close_job("large")
        while time.perf_counter() < start + FAIR_SECONDS:
            time.sleep(2)
            began, name = time.perf_counter(), f"small {len(times)}"
            service.open_job(name, Y, k=K)
            service.add(name, X, range(100))
            service.close_job(name)
            service.wait_closed(name)
            times.append(time.perf_counter() - began)
    row(len(times), f"{np.median(times):.2f}", f"{max(times):.2f}", service.outputs.seen["large"])


def state_written():
    heading("State written for one change at k=500, in bytes", "columns", "changes", "most beyond twice the columns")
    flags, y = flags_that_all_matter(20_000, 560)
    dense = np.random.default_rng(0).normal(size=(10_000, 560)) * np.linspace(1, 2, 560)
    for name, X, Y in ("sparse", flags * 1.0, y), ("dense", dense, dense.sum(axis=1, keepdims=True)):
        office, beyond = Office(), []
        office.send(opening(Y, k=500))
        for at, x in enumerate(X.T):
            office.send(feature(at, np.ascontiguousarray(x)))
            if at >= 520:
                office.commit()
                sizes = {piece: len(office.state.get(b"job\0" + piece.encode(), b"")) for piece in office.written}
                beyond.append(sum(-size if piece.startswith("column") else size for piece, size in sizes.items()))
        row(name, len(beyond) - 1, f"{max(beyond[1:]):,}")
