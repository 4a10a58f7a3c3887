"""Every method through every interface, on many shapes of data. A cell has time, peak memory, and a peer's ratio."""

import logging
import re
import signal
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from kafka import KafkaConsumer, TopicPartition
from river import feature_selection, stats
from sklearn.feature_selection import chi2

from benchmarks.cases import cases, dict_rows, has_gaps, table, write_file
from benchmarks.common import best_times, heading, row
from benchmarks.rows import KINDS, transform_then_learn
from benchmarks.service import pausable_service
from streamsel import StreamSelector
from streamsel.connectors import JobClient, iter_kafka_columns
from streamsel.methods import METHODS
from streamsel.methods.fisher_nrs import fisher_nrs
from streamsel.methods.ig_mrmr import ig_mrmr
from streamsel.methods.mfwig import mfwig
from streamsel.methods.problem import Problem
from tests.broker import temporary_broker
from tests.instances import command

STREAMED_ROWS = 2000
# A child's peak counts its parent's memory, so a small process stands between.
MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - began, 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
RIVER_READS = "import sys, river.stream as s\nfor _ in s.iter_arff(sys.argv[1], sparse=sys.argv[2] == 'True'): pass"


def main(*parts):
    logging.getLogger("streamsel.transformers").setLevel(logging.ERROR)  # Notices would split the tables.
    for part in parts or (library, batches, rows, commands, kafka, growth, steering):
        part()


def start(title):
    heading(title, "data", "peer", *(kind.__name__ for kind in KINDS))


def line(case, peer, theirs, ours):
    row(case.name, peer, *(f"{s * 1e3:,.0f} ms, {most / 1e6:,.0f} MB, {theirs / s:#.3g}x" for s, most in ours))


def in_process(work):
    """Return the best seconds, and the most bytes that Python held. The first run loads the kernels."""
    (first,) = best_times(work, repeats=1)
    tracemalloc.start()
    work()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return first if first > 10 else min(first, *best_times(work, repeats=3 if first < 0.5 else 1)), most


def batch_peer(case):
    name, work = ("one pass", partial(np.nansum, case.X)) if has_gaps(case) else ("chi2", partial(chi2, case.X, case.Y))
    return name, *best_times(work, repeats=3)


def stream(X, Y, k, categorical=None):
    StreamSelector(Y, k).add_many(X, categorical=categorical)


def library():
    def rank(method, case):
        method(Problem(case.X, case.Y, case.categorical), case.k)

    start("The library")
    for case in cases():
        works = [partial(stream, *case[1:5]), *(partial(rank, each, case) for each in (fisher_nrs, mfwig, ig_mrmr))]
        line(case, *batch_peer(case), map(in_process, works))


def batches():
    def fit(kind, X, case):
        kind(case.k).fit(X, case.Y).transform_many(X)

    start("river: `fit`, then `transform_many`")
    for case in cases():
        X = case.X if case.categorical is None else pd.DataFrame(case.X).astype("category")
        line(case, *batch_peer(case), [in_process(partial(fit, kind, X, case)) for kind in KINDS])


def rows():
    start(f"river: `transform_one`, then `learn_one`, on the first {STREAMED_ROWS:,} rows")
    for case in (case for case in cases() if not case.twin):
        examples = dict_rows(case, STREAMED_ROWS)
        # SelectKBest takes numbers alone, and one label.
        numbers = [(x, float(y[0])) for x, y in dict_rows(case._replace(categorical=None), STREAMED_ROWS)]
        peer = partial(feature_selection.SelectKBest, stats.PearsonCorr(), case.k or 50)
        if case.X.shape[1] > 100_000:  # It sorts its whole vocabulary for each row.
            name, work = "one pass", lambda examples=examples: [dict(x) for x, _ in examples]
        else:
            name, work = "SelectKBest", partial(transform_then_learn, peer, numbers)
        ours = [in_process(partial(transform_then_learn, partial(kind, case.k), examples)) for kind in KINDS]
        line(case, name, *best_times(work, repeats=1), ours)


def commands():
    def measure(words):
        return [*map(float, subprocess.check_output([sys.executable, "-c", MEASURE, *words]).split())]

    start("`streamsel select`, as a whole process")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.arff")
        for case in (case for case in cases() if not case.twin):
            write_file(case, path)
            options = ["--json", *(["-k", case.k] if case.k else [])]
            theirs, _ = measure([sys.executable, "-c", RIVER_READS, path, str(not isinstance(case.X, np.ndarray))])
            runs = [command("select", path, "--method", method, *options) for method in METHODS]
            line(case, "`iter_arff`", theirs, [min(measure(words), measure(words)) for words in runs])


def kafka():
    def learn(kind, case, service):
        kind(case.k).learn_features(iter_kafka_columns(service.address, "job", prefix=service.prefix))

    start("Kafka: the service, and `learn_features` over `iter_kafka_columns`")
    with temporary_broker() as broker:
        for number, case in enumerate(case for case in cases() if not case.twin):
            with pausable_service(broker.address, f"shape{number}") as service:
                bare, *served = serve(service, case)
            ours = [in_process(partial(learn, kind, case, service)) for kind in KINDS[1:]]
            line(case, "bare consumer", bare, [served, *ours])


def serve(service, case):
    """Return a bare consumer's seconds on a backlog of one job, and the service's seconds and resident bytes."""
    process = service.instances[0].process
    with JobClient(service.address, "job", prefix=service.prefix) as job:
        job.open(case.Y, case.k)
        job.wait(closed=False)
        process.send_signal(signal.SIGSTOP)
        job.add_many(case.X, categorical=case.categorical)
        job.close()
    consumer, partition = (
        KafkaConsumer(bootstrap_servers=service.address),
        TopicPartition(f"{service.prefix}.features", 0),
    )
    consumer.assign([partition])
    consumer.seek(partition, 0)
    end = consumer.end_offsets([partition])[partition]

    def read():
        while consumer.position(partition) < end:
            consumer.poll(1000)

    def resume():
        process.send_signal(signal.SIGCONT)
        service.wait_closed("job")

    times = best_times(read, resume, repeats=1)
    consumer.close()
    return *times, 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def growth():
    heading("The core on ten times the data", "ten times the", "time")
    sizes = {
        "rows": ((20_000, 200), (200_000, 200)),
        "features": ((2000, 2000), (2000, 20_000)),
        "labels": ((5000, 1000, 20), (5000, 1000, 200)),
    }
    for name, shapes in sizes.items():
        less, more = best_times(*(partial(stream, *table(*shape), 50) for shape in shapes), repeats=5)
        row(name, f"{more / less:.1f}x")
    X, _ = table(5000, 1000)
    targets = X[:, :100] @ np.random.default_rng(0).normal(size=(100, 50))
    less, more = best_times(*(partial(stream, X, targets[:, :count], 50) for count in (5, 50)), repeats=3)
    row("numeric targets", f"{more / less:.1f}x")


def steering():
    heading("The core with each way of steering, over the plain run", "rows x columns", "groups", "weights", "gaps")
    rng = np.random.default_rng(0)
    for shape in (300, 50), (5000, 2000), (200_000, 100):
        (X, Y), rows = table(*shape, 4), shape[0]
        ways = {}, {"groups": rng.integers(rows // 8, size=rows)}, {"sample_weight": rng.uniform(0.5, 2, rows)}
        gaps = np.where(rng.random(Y.shape) < 0.3, np.nan, Y)
        runs = [*((Y, way) for way in ways), (gaps, {})]
        plain, *others = best_times(
            *(lambda y=y, way=way, X=X: StreamSelector(y, 20, **way).add_many(X) for y, way in runs), repeats=3
        )
        row(f"{rows:,} x {shape[1]:,}", *(f"{seconds / plain:.1f}x" for seconds in others))
