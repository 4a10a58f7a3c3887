"""The options that name a Kafka cluster."""

import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from streamsel.cli.exits import UsageError

if TYPE_CHECKING:
    from streamsel.connectors.kafka.cluster import Cluster


def add_kafka(parser: ArgumentParser) -> None:
    """Add the brokers, the client settings and the topics' prefix."""
    group = parser.add_argument_group("Kafka options")
    group.add_argument("--kafka", metavar="HOST:PORT", help="the brokers, with commas (default: $STREAMSEL_KAFKA)")
    group.add_argument(
        "--kafka-config",
        metavar="PATH",
        help="a TOML file of kafka-python settings, such as for TLS and SASL (default: $STREAMSEL_KAFKA_CONFIG); "
        "each can also be set as STREAMSEL_KAFKA_<NAME>",
    )
    group.add_argument("--prefix", default="streamsel", help="the topics are PREFIX.* (default: %(default)s)")


def names_kafka(args: Namespace) -> bool:
    """Tell whether the options or the environment speak of a cluster at all."""
    variables = "STREAMSEL_KAFKA", "STREAMSEL_KAFKA_CONFIG", "STREAMSEL_KAFKA_BOOTSTRAP_SERVERS"
    return args.kafka is not None or args.kafka_config is not None or any(map(os.environ.get, variables))


def cluster_of(args: Namespace) -> Cluster:
    """Return the cluster that the options name. What goes wrong is said once, and not by kafka-python's log."""
    import logging

    from streamsel.connectors.kafka.cluster import Cluster

    log = logging.getLogger("kafka")
    log.addHandler(logging.NullHandler())
    log.propagate = False
    try:
        return Cluster(args.kafka, config=args.kafka_config, prefix=args.prefix)
    except ValueError as error:
        raise UsageError(str(error)) from None
