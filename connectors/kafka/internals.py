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
from kafka.net.transport import KafkaTCPTransport
from kafka.protocol.frame import KafkaBytes
from kafka.protocol.parser import KafkaProtocol

READ_BYTES = 1 << 20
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


class _Frame(KafkaBytes):
    """kafka-python copies the body of a response twice, only to take a view of it."""

    def read(self, nbytes: int | None = None) -> Any:
        inner: Any = super()
        return memoryview(self)[inner.tell() :] if nbytes is None else inner.read(nbytes)


class _ResponseParser(KafkaProtocol):
    def _process_response(self, read_buffer: Any) -> Any:
        inner: Any = super()
        read_buffer.__class__ = _Frame
        return inner._process_response(read_buffer)


class _Transport(KafkaTCPTransport):
    """kafka-python reads 4 kB at a time, and after each read waits for the GIL while another thread is at work."""

    def _sock_recv(self) -> tuple[bytes, KafkaError | None]:
        inner: Any = self
        # The connection makes its parser after it takes this transport.
        inner._protocol.parser.__class__ = _ResponseParser
        try:
            data = inner._sock.recv(READ_BYTES)
        except BlockingIOError:
            return b"", None
        except OSError as error:
            return b"", KafkaConnectionError(error)
        return data, None if data else KafkaConnectionError("socket disconnected")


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
        connect, build = self._network._manager.get_connection, self._network._manager._build_transport

        def watched(*args: Any, **options: Any) -> Any:
            if self.failure is not None and self._is_final(self.failure):
                raise self.failure
            connection = connect(*args, **options)
            connection.init_future.add_errback(self._failed)
            return connection

        async def transport(*args: Any, **options: Any) -> Any:
            made = await build(*args, **options)
            if type(made) is KafkaTCPTransport:  # TLS gives at most 16 kB at a time in any case.
                made.__class__ = _Transport
            return made

        self._network._manager.get_connection, self._network._manager._build_transport = watched, transport
        return self._network

    def _failed(self, error: BaseException) -> None:
        # The last try is cut short by the deadline, and says less than those before it.
        if self.failure is None or self._is_final(error):
            self.failure = error
