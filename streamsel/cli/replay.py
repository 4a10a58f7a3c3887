"""Publish a table to Kafka as a column stream or a row stream."""

import math
import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from streamsel.cli import options
from streamsel.cli.exits import UsageError
from streamsel.cli.kafka_options import add_kafka, cluster_of, names_kafka
from streamsel.cli.progress import progress_bar
from streamsel.cli.reading import describe, read_input
from streamsel.cli.text import counted, notice
from streamsel.connectors.tables.formats import split_name

if TYPE_CHECKING:
    from streamsel.connectors import JobClient, TableData
    from streamsel.connectors.messages.schema import Message, Open
    from streamsel.connectors.messages.writing import Writer
    from streamsel.data.streams import Labels

SETTINGS = "k", "rule", "alpha", "delta", "decisions"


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
    options.add_omsfs(parser)
    add_kafka(parser)
    parser.epilog = "With no broker named, it prints the messages as JSON, one a line."


def run(args: Namespace) -> None:
    publish = names_kafka(args)
    _check(args, publish)
    job = _job(args)
    cluster = cluster_of(args) if publish else None

    from streamsel.connectors import JobClient
    from streamsel.connectors.messages.writing import Writer

    data = read_input(args)
    writer = Writer(args.format or "msgpack") if publish else Writer("json", job)
    labels, opening = data.labels(), None
    if args.by == "columns":
        opening = writer.opening(labels, **{name: getattr(args, name) for name in SETTINGS})
    for line in describe(data, 0, numeric=_is_numeric(labels)):
        notice(line)
    if cluster is None:
        _play(data, opening, writer, args, lambda message: _print(writer, message), args.batch or 1)
        return
    with JobClient(cluster, job, by=args.by, format=writer.format) as client:
        if not args.replace:
            _check_free(client, opening)
        sent = _play(data, opening, writer, args, client.send, args.batch or (1 if args.rate else None))
    notice(f"published {counted(sent, 'feature' if opening else 'row')} as job {job!r}, and closed it")


def _is_numeric(labels: Labels) -> bool:
    from streamsel.data.targets import as_targets

    try:
        return bool(as_targets(labels).number_names)
    except ValueError:  # A row stream may carry targets that no selector could take whole.
        return False


def _check(args: Namespace, publish: bool) -> None:
    if args.format == "msgpack" and not publish:
        raise UsageError("--format msgpack needs --kafka; without it the messages are printed as JSON")
    for name in (*SETTINGS, "batch") if args.by == "rows" else ():
        if getattr(args, name) is not None:
            raise UsageError(f"{'-k' if name == 'k' else f'--{name}'} is a setting of --by columns")


def _job(args: Namespace) -> str:
    from streamsel.connectors.messages.codec import job_name

    if args.job is None and args.file == "-":
        raise UsageError("standard input has no name; give --job NAME")
    own = split_name(args.file)[0]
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
        notice(f"job {client.job!r} is open already, so this adds to it; --replace starts it anew")


def _play(
    data: TableData,
    opening: Open | None,
    writer: Writer,
    args: Namespace,
    send: Callable[[Message], None],
    batch: int | None,
) -> int:
    """Send the whole job, and return how many features or rows it had."""
    from streamsel.connectors.messages.schema import VERSION, Close, Delete, Features

    if args.replace:
        send(Delete(v=VERSION, job=writer.job))
    messages: Iterator[Message]
    if opening is None:
        messages = (writer.row(x, y) for x, y in data.rows())
    else:
        send(opening)
        columns = (column for column in data.columns() if isinstance(column, tuple))
        messages = writer.batches((writer.vector(*column) for column in columns), batch)
    sent, start = 0, time.monotonic()
    with progress_bar("Publishing") as report:
        for message in messages:
            # Each is due at its own time, so that the errors of sleep do not add up.
            if args.rate and (early := start + sent / args.rate - time.monotonic()) > 0:
                time.sleep(min(early, 1e9))
            send(message)
            sent += len(message.columns) if isinstance(message, Features) else 1
            report(sent, data.table.rows if opening is None else data.table.width)
    send(Close(v=VERSION, job=writer.job))
    return sent


def _print(writer: Writer, message: Message) -> None:
    for record in writer.records(message):
        sys.stdout.buffer.write(record + b"\n")
    sys.stdout.buffer.flush()
