"""Looking at groups and topics, and creating topics. kafka-python does it for both clients."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.protocol.api_key import ApiKey

from streamens_connectors.kafka.interface import RETRY_BACKOFF_MS, Connection, FatalError, RetriableError
from streamens_connectors.kafka.interface import TopicPartition as Place
from streamens_connectors.kafka.python_base import METADATA_END, connect, translated

APPEAR_SECONDS = 60
NO_IDS = ("", "None")  # stored offset metadata may hold the second
# The first version of this request to carry the group's generation, by which a stale worker is refused.
FENCING_TXN_OFFSET_COMMIT = 3
CREATION_REFUSALS = (
    errors.AuthorizationError,
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidReplicationFactorError,
)


class Topic(NamedTuple):
    id: str  # new each time that a topic of this name is created; empty before Kafka 2.8
    partitions: int


def may_be_same(one: str, other: str) -> bool:
    """Whether two ids may be one topic's. An upgrade of the brokers gives ids to topics that had none."""
    return one == other or one in NO_IDS or other in NO_IDS


def are_unchanged(before: Mapping[str, Topic], now: Mapping[str, Topic]) -> bool:
    return before.keys() == now.keys() and all(
        may_be_same(topic.id, now[key].id) and topic.partitions == now[key].partitions
        for key, topic in before.items()
    )


def _reason(error: Exception) -> str:
    """The library quotes the whole request and the reply, of which one sentence says what to mend."""
    said = re.search(r"""error_message=(['"])(.+?)\1[,)]""", str(error))
    return f"{type(error).__name__}: {said[2]}" if said else type(error).__name__


class Admin:
    def __init__(self, connection: Connection) -> None:
        self._admin = connect(KafkaAdminClient, connection)

    def require_fencing(self) -> None:
        """Older brokers would take a replaced worker's commit, and so repeat results."""
        _, newest = self._admin.api_versions().get(ApiKey.TxnOffsetCommit, (0, 0))
        if newest < FENCING_TXN_OFFSET_COMMIT:
            raise FatalError(
                "exactly once needs the transactions of Kafka 2.5 or later, which these brokers lack"
            )

    def names(self) -> list[str]:
        with translated("listing topics"):
            return sorted(name for name in self._admin.list_topics() if not name.startswith("__"))

    def describe(self, names: list[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""
        found = {}
        with translated(f"describing {', '.join(names)}"):
            for topic in self._admin.describe_topics(names):
                error = errors.for_code(topic["error_code"])
                if error is errors.NoError:
                    found[topic["name"]] = Topic(str(topic.get("topic_id") or ""), len(topic["partitions"]))
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error(topic["name"])
        return found

    def topic_permissions(self, name: str) -> set[str] | None:
        """What this client may do with the topic, such as READ. None if the brokers will not say."""
        with translated(f"describing {name}"):
            allowed = self._admin.describe_topics([name])[0].get("authorized_operations")
        return set(allowed) if allowed else None

    def group_permissions(self, group: str) -> set[str] | None:
        with translated(f"describing the group {group}"), suppress(errors.GroupIdNotFoundError):
            described = self._admin.describe_groups([group], include_authorized_operations=True)[group]
            if allowed := described.get("authorized_operations"):
                return set(allowed)
        return None

    def look_up_transaction(self, transactional_id: str) -> None:
        """Refused without the Describe permission, which Write implies."""
        harmless = (errors.TransactionalIdNotFoundError, errors.IncompatibleBrokerVersion)
        with translated(f"the transactional id {transactional_id}"), suppress(*harmless):
            self._admin.describe_transactions([transactional_id])

    def cleanup_policy(self, name: str) -> str | None:
        """None if the brokers will not say."""
        resource = ConfigResource("topic", name, ["cleanup.policy"])
        with translated(f"describing {name}"):
            described = self._admin.describe_configs([resource], config_filter="all")
        policy: str | None = described["topic"].get(name, {}).get("cleanup.policy", {}).get("value")
        return policy

    def groups(self) -> set[str]:
        """Those that the brokers let this client see."""
        with translated("listing groups"):
            return {group["group_id"] for group in self._admin.list_groups()}

    def members(self, group: str) -> int:
        with translated(f"describing the group {group}"):
            return len(self._admin.describe_groups([group])[group]["members"])

    def offset_metadata(self, group: str, topic_partition: tuple[str, int]) -> str:
        """Empty if the group has no offset there, or if the brokers will not say."""
        asked = TopicPartition(*topic_partition)
        with translated(f"reading the offsets of the group {group}"), suppress(errors.AuthorizationError):
            found = self._admin.list_group_offsets({group: [asked]})[group].get(asked)
            return str((found and found.metadata) or "").rstrip(METADATA_END)
        return ""

    def ends(self, places: Sequence[Place]) -> dict[Place, int]:
        with translated("asking where partitions end"):
            asked = {TopicPartition(*place): OffsetSpec.LATEST for place in places}
            return {Place(*at): end.offset for at, end in self._admin.list_partition_offsets(asked).items()}

    def offsets(self, group: str, places: Sequence[Place]) -> dict[Place, int]:
        """Those that the group has."""
        with translated(f"reading the offsets of the group {group}"):
            found = self._admin.list_group_offsets({group: [TopicPartition(*at) for at in places]})[group]
        return {Place(*at): each.offset for at, each in found.items() if each and each.offset >= 0}

    def set_offsets(self, group: str, offsets: Mapping[Place, int]) -> None:
        """Of a group that has no members."""
        wanted = {TopicPartition(*at): OffsetAndMetadata(offset, "", -1) for at, offset in offsets.items()}
        with translated(f"setting the offsets of the group {group}"):
            for error in self._admin.alter_group_offsets(group, wanted).values():
                if error is not errors.NoError:
                    raise error

    def create(
        self, name: str, partitions: int, settings: dict[str, str], replicas: int | None = None
    ) -> Topic:
        """By default, with the brokers' replication. Losing the race to another worker is no error."""
        self.ask_to_create(name, partitions, settings, replicas, validate_only=False)
        return self._await(name, 1)

    def ask_to_create(
        self, name: str, partitions: int, settings: dict[str, str], replicas: int | None, validate_only: bool
    ) -> None:
        options = {"num_partitions": partitions, "replication_factor": replicas or -1, "configs": settings}
        with translated(f"creating {name}"):
            try:
                self._admin.create_topics({name: options}, validate_only=validate_only)
            except errors.TopicAlreadyExistsError:
                pass
            except CREATION_REFUSALS as error:
                raise FatalError(f"the brokers refused to create {name} ({_reason(error)})") from None

    def grow(self, name: str, partitions: int) -> None:
        # The error says that it has that many already.
        with translated(f"adding partitions to {name}"), suppress(errors.InvalidPartitionsError):
            self._admin.create_partitions({name: partitions})
        self._await(name, partitions)

    def _await(self, name: str, partitions: int) -> Topic:
        """The controller answers before the brokers have heard, and they list a partition before its
        leader has opened the log. So wait until each leader will say where its log ends."""
        deadline = time.monotonic() + APPEAR_SECONDS
        while time.monotonic() < deadline:
            if (topic := self.describe([name]).get(name)) and topic.partitions >= partitions:
                ends = {TopicPartition(name, number): OffsetSpec.LATEST for number in range(topic.partitions)}
                with translated(f"waiting for {name}"), suppress(errors.RetriableError):
                    self._admin.list_partition_offsets(ends)
                    return topic
            time.sleep(RETRY_BACKOFF_MS / 1000)
        raise RetriableError(f"the topic {name} has not appeared in {APPEAR_SECONDS} s")

    def close(self) -> None:
        self._admin.close()
