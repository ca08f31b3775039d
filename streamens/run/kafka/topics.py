"""Checking the daemon's topics, and creating those that it may."""

from collections.abc import Mapping
from zlib import crc32

from streamens.config.kafka import KafkaSettings
from streamens.errors import suggest
from streamens.run import logs
from streamens_connectors.kafka.admin import Admin, Topic, may_be_same
from streamens_connectors.kafka.interface import FatalError, RetriableError, TopicPartition

# Only closed segments are compacted, and the default gigabyte would hold hours of dead snapshots.
STATE_SETTINGS = {"cleanup.policy": "compact", "segment.bytes": str(64 << 20), "segment.ms": "3600000"}
# Every event is kept for a week. After that an incident's latest is, so one that stays open is never lost.
INCIDENT_SETTINGS = {"cleanup.policy": "compact", "min.compaction.lag.ms": str(7 * 86_400_000)}
EXAMPLE_SETTINGS = {"retention.bytes": str(1 << 30), "segment.bytes": str(128 << 20)}
SETTINGS = {"state": STATE_SETTINGS, "incidents": INCIDENT_SETTINGS, "examples": EXAMPLE_SETTINGS}
POINTED_INTO = ("input", "labels", "state", "examples")
CO_PARTITIONED = ("labels", "state", "incidents")


class Topics:
    """The topics as they were found, by the key that names each.

    A lone partition needs no topic for sharing. Nor does one who only reads: the group may never have shared.
    """

    def __init__(self, settings: KafkaSettings, admin: Admin, only_reads: bool = False) -> None:
        self.names = settings.topics
        self.writes = tuple(written_topics(settings).values())
        described = admin.describe(list(self.names.values()))
        self.found: dict[str, Topic] = {
            key: described[name] for key, name in self.names.items() if name in described
        }
        is_alone = "input" in self.found and self.partitions == 1
        if "examples" not in self.found and (is_alone or only_reads):
            self.names = {key: name for key, name in self.names.items() if key != "examples"}

    @property
    def partitions(self) -> int:
        return self.found["input"].partitions

    @property
    def ids(self) -> dict[str, str]:
        """Of the topics that the offset metadata points into."""
        return {key: topic.id for key, topic in self.found.items() if key in POINTED_INTO}

    def is_same(self, key: str, stored_ids: Mapping[str, str]) -> bool:
        """Whether this key names the topic that it named when the ids were stored, or none both times."""
        if key in self.found and key in stored_ids:
            return may_be_same(self.found[key].id, stored_ids[key])
        return key not in self.found and key not in stored_ids

    def locate(self, key: str, partition: int) -> TopicPartition:
        """Where an input partition's messages go. A key keeps its order, whatever the topic's size."""
        return TopicPartition(self.names[key], partition % size_for(key, self.found[key].partitions))

    def why_unreadable(self) -> str | None:
        """For those who read a group's models, and create nothing."""
        for key in self.lacking():
            if key in POINTED_INTO:
                fault = "has too few partitions" if key in self.found else "does not exist"
                return f"kafka.{key}: the topic {self.names[key]} {fault}. Has this pipeline been started?"
        return None

    def lacking(self) -> list[str]:
        """The keys of the topics that are absent, or have too few partitions."""
        if "input" not in self.found:
            return ["input"]
        return [
            key
            for key in self.names
            if key not in self.found
            or (key in CO_PARTITIONED and self.found[key].partitions < self.partitions)
        ]


def size_for(key: str, partitions: int) -> int:
    """Every worker reads the examples, in one order."""
    return 1 if key == "examples" else partitions


def written_topics(settings: KafkaSettings) -> dict[str, int]:
    """A digest of the name of each, by its key."""
    return {
        key: crc32(name.encode()) for key, name in settings.topics.items() if key not in ("input", "labels")
    }


def creation_settings(settings: KafkaSettings, key: str) -> dict[str, str]:
    given = {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in settings.topic_settings.items()
    }
    return {name: value for name, value in (SETTINGS.get(key, {}) | given).items() if value}


def ensure_topics(settings: KafkaSettings, admin: Admin) -> Topics:
    admin.require_fencing()
    topics = Topics(settings, admin)
    if "input" not in topics.found:
        raise no_input(settings, admin)
    if topics.lacking():
        topics = _supply(settings, admin, topics)
    check_fit(settings, admin, topics)
    return topics


def no_input(settings: KafkaSettings, admin: Admin) -> FatalError:
    others = admin.names()
    advice = suggest(settings.input, others) if others else "Create it, or fill it with `streamens produce`."
    return FatalError(f"kafka.input: the topic {settings.input!r} does not exist. {advice}")


def check_fit(settings: KafkaSettings, admin: Admin, topics: Topics) -> None:
    """Refuse topics on which labels or models would be lost."""
    if "labels" in topics.found and topics.found["labels"].partitions > topics.partitions:
        raise FatalError(
            f"kafka.labels: {settings.labels} has {topics.found['labels'].partitions} partitions and "
            f"{settings.input} has {topics.partitions}. A label finds its record only if they are equal."
        )
    if "state" in topics.found and (policy := admin.cleanup_policy(topics.names["state"])) not in (
        "compact",
        None,
    ):
        raise FatalError(
            f"kafka.state: {topics.names['state']} has cleanup.policy={policy}, under which Kafka would "
            "delete the models of a quiet partition. Set cleanup.policy=compact."
        )


def _supply(settings: KafkaSettings, admin: Admin, topics: Topics) -> Topics:
    if not settings.create_topics:
        raise FatalError(f"kafka.create_topics is false, so run:\n{_commands(settings, topics)}")
    try:
        for key in topics.lacking():
            if key in topics.found:
                admin.grow(topics.names[key], topics.partitions)
            else:
                admin.create(
                    topics.names[key],
                    size_for(key, topics.partitions),
                    creation_settings(settings, key),
                    settings.replication_factor,
                )
            logs.info("topic_ready", topic=topics.names[key], partitions=size_for(key, topics.partitions))
    except FatalError as error:
        raise FatalError(f"{error}. Have someone who may run:\n{_commands(settings, topics)}") from None
    if (topics := Topics(settings, admin)).lacking() or "input" not in topics.found:
        raise RetriableError("some brokers have not heard of the new topics yet")
    return topics


def _commands(settings: KafkaSettings, topics: Topics) -> str:
    lines = []
    for key in topics.lacking():
        action = "--alter" if key in topics.found else "--create"
        line = f"  kafka-topics.sh --bootstrap-server {settings.brokers[0]} {action}"
        line += f" --topic {topics.names[key]} --partitions {size_for(key, topics.partitions)}"
        if key not in topics.found:
            if settings.replication_factor:
                line += f" --replication-factor {settings.replication_factor}"
            line += "".join(
                f" --config {name}={value}" for name, value in creation_settings(settings, key).items()
            )
        lines.append(line)
    if "examples" in topics.lacking():
        lines.append(
            "Partitions share their labels through the topic of examples. Without it they each learn far"
        )
        lines.append("less, which labels.share = false accepts.")
    return "\n".join(lines)
