"""Every use of kafka-python's internals, each with its reason. Check them all before allowing a newer release."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.consumer.fetcher import Fetcher
from kafka.errors import KafkaConnectionError, KafkaError, KafkaTimeoutError
from kafka.net.compat import KafkaNetClient
from kafka.net.sasl import SASL_MECHANISMS

# The names that `sasl_mechanism` takes are listed only in the network layer, where plugins add theirs.
MECHANISMS: Collection[str] = SASL_MECHANISMS


def joined(consumer: Any, seconds: float) -> bool:
    """Wait up to `seconds` for a rebalance, if there is one. Return whether the consumer may be polled.

    kafka-python forgets a join that ends between two polls. It then starts another rebalance, or, if a change
    of metadata was the cause, never reads again. No public call waits for the join alone.
    """
    group = consumer._coordinator
    if group.rejoining:
        group.request_rejoin()
    return not group.need_rejoin() or bool(group.poll(seconds * 1000))


def broker_count(admin: Any) -> int:
    """`describe_cluster` raises KeyError on brokers that stop at version 0 of its request, such as Kafka 2.8 to 3.6."""
    return len(admin._manager.run(admin._get_cluster_metadata, [])["brokers"])


class Consumer(KafkaConsumer):
    """Compaction can empty a transaction marker. kafka-python raises at one, and never gets past it."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        inner: Any = self
        inner._fetcher.PartitionRecords = _PartitionRecords


class _PartitionRecords(Fetcher.PartitionRecords):
    def _contains_abort_marker(self, batch: Any) -> bool:
        inner: Any = super()
        return bool(batch.is_control_batch and batch.records_count and inner._contains_abort_marker(batch))


class Producer(KafkaProducer):
    """kafka-python's `close` gives up if its flush times out, and the producer then goes on sending."""

    _closing = False

    def close(self, timeout: float | None = None, null_logger: bool = False) -> None:
        self._closing = True
        super().close(timeout, null_logger)

    def flush(self, timeout: float | None = None) -> None:
        with suppress(*[KafkaTimeoutError] if self._closing else []):
            super().flush(timeout)

    def abandon(self) -> None:
        """Close, and fail the steps of a transaction that still wait, or their threads would never end."""
        self.close(timeout=0)
        inner: Any = self
        inner._sender.join()
        inner._transaction_manager.authentication_failed(KafkaError("the producer is closed"))


class _ProducerNetwork(KafkaNetClient):
    """If this raises, kafka-python drops the request that it meant for a coordinator, and the caller waits for ever."""

    def await_ready(self, node_id: Any, timeout_ms: float = 30_000) -> bool:
        try:
            return bool(super().await_ready(node_id, timeout_ms))  # type: ignore[no-untyped-call]
        except KafkaConnectionError:
            time.sleep(0.05)  # The next try follows at once.
            return False


class Attempt[Client: (KafkaAdminClient, KafkaConsumer, KafkaProducer)]:
    """One try at making a client. It keeps the real `failure`, and gives up at once on one that `is_final`.

    kafka-python reports any failure to connect as a timeout, and leaves its thread running.
    """

    def __init__(self, kind: type[Client], is_final: Callable[[BaseException], bool]) -> None:
        self._kind: type[Client] = kind
        self._is_final = is_final
        self.failure: BaseException | None = None
        self._network: Any = None

    def connect(self, settings: dict[str, Any]) -> Client:
        watched: dict[str, Any] = settings | {"kafka_client": self._watched_network}
        try:
            client = self._kind(**watched)
        except BaseException:
            with suppress(Exception):
                self._network.close()
            with suppress(Exception):
                self._network._manager._net.stop()
            raise
        del self._network._manager.get_connection
        return client

    def _watched_network(self, **settings: Any) -> Any:
        self._network = (_ProducerNetwork if self._kind is Producer else KafkaNetClient)(**settings)
        connect = self._network._manager.get_connection

        def watched(*args: Any, **options: Any) -> Any:
            if self.failure is not None and self._is_final(self.failure):
                raise self.failure
            connection = connect(*args, **options)
            connection.init_future.add_errback(self._failed)
            return connection

        self._network._manager.get_connection = watched
        return self._network

    def _failed(self, error: BaseException) -> None:
        # The last try is cut short by the deadline, and says less than those before it.
        if self.failure is None or self._is_final(error):
            self.failure = error
