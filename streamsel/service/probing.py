"""Asking the broker the same question all the time."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from kafka.errors import KafkaError

from streamsel.connectors.kafka.cluster import Cluster

PROBE_EVERY = 1.0


def keep_asking(cluster: Cluster, ask: Callable[[Any], None], ended: threading.Event) -> None:
    """Call `ask` with an admin client until `ended` is set, and connect anew after a failure.

    Each question has a thread of its own, or one that waits for a coordinator would make the broker seem down.
    """

    def follow() -> None:
        while not ended.is_set():
            # The KeyError is kafka-python's, for a partition that has no leader.
            with suppress(KafkaError, OSError, KeyError), closing(cluster.admin()) as admin:
                while not ended.is_set():
                    ask(admin)
                    ended.wait(PROBE_EVERY)
            ended.wait(PROBE_EVERY)

    threading.Thread(target=follow, daemon=True, name="streamsel-probe").start()
