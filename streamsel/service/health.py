"""How an instance is doing. It watches the broker itself, because the client's reads are silent when it is down."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from streamsel.connectors.kafka.cluster import Cluster
from streamsel.service.metrics import Instruments
from streamsel.service.probing import PROBE_EVERY, keep_asking

logger = logging.getLogger(__name__)

# Seconds: of the broker's silence that counts as down, and between reminders of that.
DOWN_AFTER, REMIND_EVERY = 5.0, 30.0
STUCK_AFTER = 120.0


class Health:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._turned = self._answered = time.monotonic()
        self._started, self.ended = False, threading.Event()
        # By partition: the input's end, the first offset not committed, and when and why a run of failures began.
        self.ends: dict[int, int] = {}
        self.committed: dict[int, int] = {}
        self.failing: dict[int, tuple[float, str]] = {}
        self.metrics = Instruments()
        self.metrics.lag.set_function(self.lag)

    def lag(self) -> int:
        return sum(max(self.ends.get(partition, 0) - offset, 0) for partition, offset in list(self.committed.items()))

    def failed(self, partition: int, cause: str) -> None:
        self.failing[partition] = self.failing.get(partition, (time.monotonic(),))[0], cause

    def recovered(self, partition: int) -> None:
        self.failing.pop(partition, None)

    def beat(self) -> None:
        self._turned, self._started = time.monotonic(), True

    def release(self, partition: int) -> None:
        """Forget a partition that is now another instance's."""
        self.committed.pop(partition, None)
        self.failing.pop(partition, None)

    def silence(self, seconds: float) -> str | None:
        """Say so if the broker has not answered for longer than this."""
        if self._started and (waited := time.monotonic() - self._answered) > seconds:
            return f"the broker at {self._cluster.address} has not answered for {waited:.0f} s"
        return None

    def trouble(self) -> str | None:
        """Say what is wrong, if anything is."""
        now = time.monotonic()
        if not self._started:
            return "the worker is starting"
        if silence := self.silence(DOWN_AFTER):
            return silence
        if now - self._turned > STUCK_AFTER:
            return f"the worker has been stuck for {now - self._turned:.0f} s"
        for partition, (since, cause) in list(self.failing.items()):
            if now - since > STUCK_AFTER:
                return (
                    f"partition {partition} has been stuck for {now - since:.0f} s: each try fails, lately as {cause}"
                )
        return None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Probe the broker, and log trouble and its end, while the block runs."""
        done, self._answered = self.ended, time.monotonic()
        keep_asking(self._cluster, self._probe, done)
        threading.Thread(target=self._report, args=(done,), daemon=True, name="streamsel-health").start()
        try:
            yield
        finally:
            done.set()

    def _probe(self, admin: Any) -> None:
        admin.describe_topics([self._cluster.topic("features")])
        self._answered = time.monotonic()

    def _report(self, done: threading.Event) -> None:
        said = None
        while not done.wait(PROBE_EVERY):
            if (trouble := self.trouble()) and (said is None or time.monotonic() - said > REMIND_EVERY):
                logger.warning("%s; the service keeps trying", trouble)
                said = time.monotonic()
            elif said is not None and not trouble:
                logger.info("the service is running again")
                said = None
