"""The record that a watch keeps in the selections topic, under a name that nothing else may hold."""

import hashlib
from collections import defaultdict
from contextlib import closing
from typing import Any

import msgspec

from streamsel.connectors.kafka import routing
from streamsel.connectors.kafka.cluster import BrokerError, Cluster
from streamsel.connectors.kafka.compacted import MORE, ChunkWriter, CompactedTable, Record
from streamsel.connectors.kafka.history import job_key
from streamsel.connectors.kafka.log import PATIENCE
from streamsel.connectors.kafka.outputs import Tail


class WatchRecord:
    """Reads on in the topic before each write, so that it never overwrites what is another's."""

    def __init__(self, cluster: Cluster, job: str, topic: str) -> None:
        self._cluster, self._job, self._key, self._topic = cluster, job, job_key(job), topic
        self._tail: Tail | None = None
        self._producer: Any = None
        self._is_published = False

    def close(self) -> None:
        """Drop the connections. The next use makes new ones."""
        if self._tail:
            self._tail.close()
        if self._producer:
            self._producer.close(timeout=0)
        self._tail = self._producer = None

    def present(self) -> dict[str, Any] | None:
        """Return the record, if there is one. Refuse a name that a job or the watch of another topic has."""
        record = None
        for value in self._read_on().values():
            try:
                record = msgspec.json.decode(value, type=dict[str, Any])
            except msgspec.DecodeError:
                record = {}
            if not isinstance(watch := record.get("watch"), dict):
                raise ValueError(f"{self._job!r} is a job of the service; give the watch another name with --job")
            if (topic := watch.get("topic")) != self._topic:
                raise ValueError(
                    f"{self._job!r} is the watch of topic {topic}; give another name with --job, "
                    f"or free this one with: streamsel watch {topic} --job NAME --remove"
                )
        return record

    def publish(self, record: dict[str, Any]) -> None:
        """Write the record, unless it was removed or a watch that started later has the name."""
        try:
            if (present := self.present()) is None and self._is_published:
                raise ValueError(f"the record of {self._job!r} was removed, so this watch ends")
            if present and self._is_published and present["watch"]["started"] > record["watch"]["started"]:
                raise ValueError(f"a later watch has taken over the name {self._job!r}, so this one ends")
            self._write(msgspec.json.encode(record))
        except BrokerError:
            self.close()
            raise
        self._is_published = True

    def remove(self) -> None:
        if self.present() is None:
            raise ValueError(f"there is no watch {self._job!r} in {self._cluster.topic('selected')}")
        self._write(None)

    def _read_on(self, at_least: dict[int, int] | None = None) -> dict[int, bytes]:
        if self._tail is None:
            self._tail = Tail(self._cluster, "selected")
            self._tables: dict[int, CompactedTable] = defaultdict(CompactedTable)
        for record in self._tail.news(at_least):
            if (record.key or b"").partition(MORE)[0] == self._key:
                self._tables[record.partition].apply(record.key, record.value)
        self._home = routing.partition_of(self._key, self._tail.partitions)
        self._held = {number: value for number, table in self._tables.items() for value in table.values().values()}
        return self._held

    def _write(self, value: bytes | None) -> None:
        # A record stays where it is when the topic grows, or readers would find two.
        partition = next(iter(self._held), self._home)
        records = list(ChunkWriter({self._key: self._held.get(partition, b"")}).records(self._key, value))
        with self._cluster.plainly(f"write to topic {self._cluster.topic('selected')}"):
            if len(records) == 1:  # A transaction that a kill left open would hold up every reader of the partition.
                self._producer = self._producer or self._cluster.producer(max_block_ms=PATIENCE * 1000)
                end = self._send(self._producer, partition, records)
            else:
                end = self._transact(partition, records)
        # Readers see it only once every earlier transaction is decided. The next write would take it for removed.
        self._read_on({partition: end})

    def _transact(self, partition: int, records: list[Record]) -> int:
        name = f"{self._cluster.prefix}.watch.{hashlib.sha256(self._key).hexdigest()[:16]}"
        with closing(self._cluster.producer(transactional_id=name, max_block_ms=PATIENCE * 1000)) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            end = self._send(producer, partition, records)
            producer.commit_transaction()
        return end

    def _send(self, producer: Any, partition: int, records: list[Record]) -> int:
        """Return the offset after the last record."""
        topic = self._cluster.topic("selected")
        sending = [producer.send(topic, value, key, partition=partition) for key, value in records]
        return int(max(sent.get(PATIENCE).offset for sent in sending)) + 1
