"""Publish a table to Kafka as a column stream or a row stream."""

import hashlib
import math
import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from streamsel.cli import options
from streamsel.cli.exits import UsageError
from streamsel.cli.kafka_options import add_kafka, cluster_of, names_kafka
from streamsel.cli.progress import progress_bar
from streamsel.cli.reading import describe, find_pins, read_input
from streamsel.cli.text import counted, notice
from streamsel.connectors.tables.folders import table_name

if TYPE_CHECKING:
    from streamsel.connectors import JobClient, TableData
    from streamsel.connectors.messages.schema import Message, Offer, Open, Vector
    from streamsel.connectors.messages.writing import Writer
    from streamsel.data.targets import Targets

SETTINGS = "k", "rule", "alpha", "delta", "decisions"
# Seconds that a running service gets to answer the opening, and then the whole job.
OPENING_SECONDS, JOB_SECONDS = 5, 30


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)
    parser.add_argument("--job", metavar="NAME", help="the job's name (default: the file's)")
    parser.add_argument("--by", choices=["columns", "rows"], default="columns", help="(default: %(default)s)")
    options.add_k(parser)
    parser.add_argument("--decisions", choices=["changes", "all"], help="what the service reports (default: changes)")
    parser.add_argument(
        "--rate",
        type=options.number(float, lambda rate: 0 < rate < math.inf, "a number above 0"),
        metavar="R",
        help="features or rows a second (default: as fast as possible)",
    )
    parser.add_argument(
        "--batch",
        type=options.count,
        metavar="N",
        help="columns in a message (default: as many as fit; 1 with --rate or without Kafka)",
    )
    parser.add_argument("--format", choices=["msgpack", "json"], help="(default: msgpack; json without Kafka)")
    parser.add_argument("--replace", action="store_true", help="first delete any job of this name")
    parser.add_argument(
        "--wait", type=options.count, metavar="SECONDS", help="exit with 1 unless a service finishes the job in time"
    )
    options.add_omsfs(parser)
    add_kafka(parser)
    parser.epilog = "With no broker named, it prints the messages as JSON, one a line."


def run(args: Namespace) -> None:
    publish = names_kafka(args)
    _check(args, publish)
    job = _job(args)
    cluster = cluster_of(args) if publish else None

    from streamsel.connectors import JobClient
    from streamsel.connectors.messages.schema import VERSION, Delete
    from streamsel.connectors.messages.writing import Writer

    data = read_input(args)
    writer = Writer(args.format or "msgpack") if publish else Writer("json", job)
    labels, pins, opening = data.labels(), find_pins(data, args.pin, args.k), None
    if args.by == "columns":
        settings = {name: getattr(args, name) for name in SETTINGS}
        opening = writer.opening(labels, sample_weight=data.weights, groups=data.groups, **settings)
    elif data.weights is not None:
        notice("instance weights are not part of a row stream: every row counts once")
    # Every row is published; which of them count is for the reader of the stream to say.
    for line in describe(data, _targets(data)):
        notice(line)
    if cluster is None:
        send = partial(_print, writer)
        if args.replace:
            send(Delete(v=VERSION, job=job))
        if opening:
            send(opening)
        _play(data, pins, opening, writer, args.rate, send, args.batch or 1)
        send(_closing(opening, writer))
        return
    with JobClient(cluster, job, by=args.by, format=writer.format) as client:
        if args.replace:
            client.delete()
        else:
            _check_free(client, opening)
        if opening:
            client.send(opening)
            _hear(client, client.sent(), OPENING_SECONDS)
        count = _play(data, pins, opening, writer, args.rate, client.send, args.batch or (1 if args.rate else None))
        # Not the close: what the service drops there is left over from another sender.
        offsets = client.sent()
        client.send(_closing(opening, writer))
        client.flush()
        doubt = _hear(client, offsets, args.wait or JOB_SECONDS, bool(args.wait)) if opening else None
        if opening and not doubt:
            _check_complete(client, count)
    notice(f"published {counted(count, 'feature' if opening else 'row')} as job {job!r}, and closed it")
    if doubt and args.wait:
        raise TimeoutError(f"--wait {args.wait}: {doubt}")
    if doubt:
        notice(doubt)


def _targets(data: TableData) -> Targets | None:
    from streamsel.data.targets import as_targets

    try:
        return as_targets(data.labels())
    except ValueError:  # A row stream may carry targets that no selector could take whole.
        return None


def _check(args: Namespace, publish: bool) -> None:
    if args.format == "msgpack" and not publish:
        raise UsageError("--format msgpack needs --kafka; without it the messages are printed as JSON")
    if args.wait and not publish:
        raise UsageError("--wait needs --kafka; without it no service gets the job")
    for name in (*SETTINGS, "batch", "wait", "pin", "weights", "groups") if args.by == "rows" else ():
        if getattr(args, name) is not None:
            raise UsageError(f"{'-k' if name == 'k' else f'--{name}'} is a setting of --by columns")


def _job(args: Namespace) -> str:
    from streamsel.connectors.messages.codec import job_name

    if args.job is None and args.files[0] == "-":
        raise UsageError("standard input has no name; give --job NAME")
    own = table_name(args.files[0])
    try:
        return job_name(os.fsencode(own if args.job is None else args.job))
    except ValueError as error:
        raise UsageError(f"--job: {error}") from None


def _check_free(client: JobClient, opening: Open | None) -> None:
    """Refuse a job that would refuse the file, or take its columns for other labels."""
    state, begun = client.taken(opening)
    if state:
        raise ValueError(f"job {client.job!r} {state}; give another --job, or --replace to delete it first")
    if begun:
        notice(f"job {client.job!r} is open already, so this adds what it has not had; --replace starts it anew")


def _check_complete(client: JobClient, count: int) -> None:
    """Features that were overtaken look like repeats to the service, which passes over them without a word."""
    if (found := client.selection()) and not found.get("refused") and found["seen"] < count:
        raise ValueError(
            f"the service judged {found['seen']:,} of the {count:,} features of job {client.job!r}; they came out of "
            "order, as they can when partitions are added twice in a row, so run this again with --replace"
        )


def _hear(client: JobClient, offsets: dict[int, range], seconds: float, is_patient: bool = False) -> str | None:
    """Raise if the service fails the job or refuses a message at `offsets`. Return why that is not known, if so.

    If it `is_patient`, it also waits for a service that has yet to start.
    """
    from streamsel.connectors.kafka.cluster import AccessDenied
    from streamsel.connectors.kafka.results import check_failed
    from streamsel.connectors.kafka.service_group import ServiceGroup

    key, sent, deadline = client.job.encode(), client.sent(), time.monotonic() + seconds
    firsts, lasts = ({partition: span[end] for partition, span in sent.items()} for end in (0, -1))
    try:
        with closing(ServiceGroup(client.cluster)) as service:
            while not service.is_running():
                if not is_patient or time.monotonic() >= deadline:
                    return "no service is running, so nothing has checked the job"
                time.sleep(0.2)
            client.refusals(), client.selection()  # A user who may not read them is not kept waiting.
            while not (handled := service.wait_handled(key, lasts, min(deadline, time.monotonic() + 2))):
                if time.monotonic() >= deadline or not (is_patient or service.is_running()):
                    break
            # Until the opening is handled, the record may be that of an earlier job.
            is_present = handled or service.wait_handled(key, firsts, 0)
        causes = [it["cause"] for it in client.refusals() if it["offset"] in offsets.get(it["partition"], ())]
        check_failed(client.job, client.selection() if is_present else None)
    except AccessDenied as error:
        return f"nothing here has checked that the service takes the job: {error}"
    if causes:
        raise ValueError(f"the service refused a message of job {client.job!r}: {causes[0]}")
    return None if handled else "the service has not finished the job, and has refused none of it so far"


def _play(
    data: TableData,
    pins: list[int],
    opening: Open | None,
    writer: Writer,
    rate: float | None,
    send: Callable[[Message], None],
    batch: int | None,
) -> int:
    """Send the features or rows, and return how many they were."""
    from streamsel.connectors.messages.schema import Part, Row, column_count

    source = _source(data, pins, by_rows=opening is None)
    messages: Iterator[Offer | Row | Part]
    if opening is None:
        messages = (writer.row(x, y, source, first) for first, (x, y) in enumerate(data.rows()))
    elif writer.packs(data.table, batch) and not (pins or data.levels()):
        messages = writer.blocks(replace(data.table, names=data.feature_names), batch, source, opening=_token(opening))
    else:
        messages = writer.batches(_vectors(data, pins, writer), batch, source, opening=_token(opening))
    sent, start = 0, time.monotonic()
    with progress_bar("Publishing") as report:
        for message in messages:
            # Each is due at its own time, so that the errors of sleep do not add up.
            if rate and (early := start + sent / rate - time.monotonic()) > 0:
                time.sleep(min(early, 1e9))
            send(message)
            sent += 1 if isinstance(message, Row | Part) else column_count(message)
            report(sent, data.table.rows if opening is None else data.table.width)
    return sent


def _closing(opening: Open | None, writer: Writer) -> Message:
    from streamsel.connectors.messages.schema import VERSION, Close

    return Close(v=VERSION, job=writer.job, opening=_token(opening) if opening else None)


def _token(opening: Open) -> str:
    from streamsel.connectors.messages.intake import digest, token

    return token(digest(opening))


def _source(data: TableData, pins: list[int], by_rows: bool) -> str:
    """Return a digest of what is sent and in which order, however it is batched, so that a second run is known."""
    levels = {name: list(words) for name, words in data.levels().items()}
    found = hashlib.sha256(ascii((data.feature_names, levels, pins)).encode())
    with progress_bar("Reading") as report:
        for done, (_, values, rows, _) in enumerate(data.table.columns(), 1):
            found.update(b"%d %b%b" % (len(values), values.tobytes(), b"" if rows is None else rows.tobytes()))
            report(done, data.table.width)
    for _, y in data.rows() if by_rows else ():
        found.update(ascii([y]).encode())
    return found.hexdigest()[:16]


def _vectors(data: TableData, pins: list[int], writer: Writer) -> Iterator[Vector]:
    """Yield the pins, and then the other features in file order."""
    from streamsel.connectors.tables.replay import features

    wanted, levels, names = set(pins), data.levels(), data.feature_names
    pinned = features(data.table.take(pins), [names[at] for at in pins], levels)
    yield from (writer.vector(*column, pin=True) for column in pinned)
    yield from (
        writer.vector(*column) for at, column in enumerate(features(data.table, names, levels)) if at not in wanted
    )


def _print(writer: Writer, message: Message) -> None:
    for record in writer.records(message):
        sys.stdout.buffer.write(record + b"\n")
    sys.stdout.buffer.flush()
