"""The topics under a prefix: making them, checking them, and reading a compacted one."""

from contextlib import closing
from typing import Any

from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import TopicAlreadyExistsError

from streamsel.connectors.kafka.cluster import Cluster
from streamsel.connectors.kafka.compacted import CompactedTable
from streamsel.connectors.kafka.log import Log

KINDS = "features", "decisions", "selected", "state", "errors", "rows"
COMPACTED = "selected", "state"
# Only closed segments are compacted, and by default one stays open for a gigabyte or a week.
COMPACTION = {
    "cleanup.policy": "compact",
    "segment.bytes": str(32 << 20),
    "segment.ms": str(10 * 60_000),
    "min.cleanable.dirty.ratio": "0.3",
}
READY_SECONDS = 60


def ensure_topics(cluster: Cluster, partitions: int = 8) -> dict[str, int]:
    """Create the missing topics, refuse those that would lose data, and return each kind's partition count."""
    with closing(cluster.admin()) as admin, cluster.plainly(f"set up the topics {cluster.topic('*')}"):
        present = set(admin.list_topics())
        missing = [kind for kind in KINDS if cluster.topic(kind) not in present]
        # The input comes first and alone, so that racing instances all follow the winner's count.
        if "features" in missing:
            _create(cluster, admin, [missing.pop(0)], partitions)
        if missing:
            _create(cluster, admin, missing, _counts(cluster, admin, ["features"])["features"])
        counts = _counts(cluster, admin, list(KINDS))
        _check_compacted(cluster, admin)
    if counts["state"] < counts["features"]:
        raise cluster.error(
            f"topic {cluster.topic('state')} has {counts['state']} partitions, "
            f"and needs as many as {cluster.topic('features')}, which has {counts['features']}"
        )
    return counts


def read_compacted(cluster: Cluster, kind: str, partition: int | None = None) -> dict[bytes, bytes]:
    """Return the committed content of a compacted topic, or of one of its partitions."""
    with closing(Log(cluster, kind)) as log:
        wanted = log.partitions if partition is None else [partition]
        table = CompactedTable()
        for record in log.read(log.beginnings(wanted), log.ends(wanted)):
            table.apply(record.key, record.value)
        return table.values()


def _create(cluster: Cluster, admin: Any, kinds: list[str], partitions: int) -> None:
    replicas = min(3, len(admin.describe_cluster()["brokers"]))
    safety = {"min.insync.replicas": str(max(replicas - 1, 1))}
    topics = {
        cluster.topic(kind): {
            "num_partitions": partitions,
            "replication_factor": replicas,
            "configs": safety | (COMPACTION if kind in COMPACTED else {"cleanup.policy": "delete"}),
        }
        for kind in kinds
    }
    for topic in admin.create_topics(topics, raise_errors=False)["topics"]:
        if topic["error_code"] not in (0, TopicAlreadyExistsError.errno):
            cause = topic.get("error_message") or f"Kafka error {topic['error_code']}"
            raise cluster.error(f"cannot create topic {topic['name']}: {cause}")


def _counts(cluster: Cluster, admin: Any, kinds: list[str]) -> dict[str, int]:
    names = [cluster.topic(kind) for kind in kinds]
    admin.wait_for_topics(names, timeout_ms=READY_SECONDS * 1000)
    found = {topic["name"]: len(topic["partitions"]) for topic in admin.describe_topics(names)}
    return {kind: found[name] for kind, name in zip(kinds, names, strict=True)}


def _check_compacted(cluster: Cluster, admin: Any) -> None:
    names = [cluster.topic(kind) for kind in COMPACTED]
    asked = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    found = admin.describe_configs(asked, config_filter="all").get("topic", {})
    for name in names:
        policy = found.get(name, {}).get("cleanup.policy", {}).get("value")
        if policy is None:
            raise cluster.error(f"cannot tell whether topic {name} is compacted; allow DescribeConfigs on it")
        if policy.strip() != "compact":
            raise cluster.error(
                f"topic {name} has cleanup.policy={policy} and would lose jobs; it must be compacted only: "
                "set cleanup.policy=compact"
            )
