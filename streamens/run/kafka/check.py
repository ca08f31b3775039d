"""Trying what the daemon needs of Kafka, without changing anything there."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from streamens.config.schema import Config
from streamens.engine import Engine
from streamens.errors import InputError, StreamensError
from streamens.run.kafka.codecs import ResultFormat, decoder_for, registry_for
from streamens.run.kafka.connection import connection_for, first_contact, kafka_settings
from streamens.run.kafka.labels import with_label_events
from streamens.run.kafka.other_groups import refuse_taken_topics
from streamens.run.kafka.range_reader import RangeReader
from streamens.run.kafka.topics import (
    CO_PARTITIONED,
    Topics,
    check_fit,
    creation_settings,
    no_input,
    size_for,
)
from streamens_connectors.kafka import client_name, open_client
from streamens_connectors.kafka.admin import Admin
from streamens_connectors.kafka.interface import FatalError, RetriableError, TopicPartition

SAMPLED_PARTITIONS, SAMPLED_OFFSETS = 4, 100
# Every other topic is only written.
NEEDS = {"input": {"READ"}, "labels": {"READ"}, "state": {"READ", "WRITE"}, "incidents": {"READ", "WRITE"}}
NEEDS["examples"] = {"READ", "WRITE"}


class Finding(NamedTuple):
    subject: str
    is_ok: bool
    text: str


class Check:
    """`report` gets each finding as it is made. One fault does not hide those that are independent of it."""

    _admin: Admin

    def __init__(self, config: Config, report: Callable[[Finding], None]) -> None:
        self._config, self._settings = with_label_events(config), kafka_settings(config)
        self._report = report
        self._engine = Engine(self._config)
        self._partitions = 0
        self.faults = 0

    def run(self) -> None:
        settings = self._settings
        can_decode = settings.registry is None or self._try("registry", self._registry)
        with ExitStack() as opened:
            if not self._try("brokers", partial(self._brokers, opened)):
                return
            topics = {key: self._try(key, partial(self._topic, key)) for key in settings.topics}
            if all(topics.values()):
                self._try("topics", self._fit)
            has_group = self._try("group", self._group)
            self._try("transactions", self._transactions)
            if topics["input"] and can_decode:
                # confluent-kafka's reader needs the group too.
                self._try(
                    "messages", partial(self._messages, settings.client if has_group else "kafka-python")
                )

    def _try(self, subject: str, attempt: Callable[[], str]) -> bool:
        try:
            finding = Finding(subject, True, attempt())
        except (StreamensError, RetriableError) as error:
            finding = Finding(subject, False, str(error))
            self.faults += 1
        self._report(finding)
        return finding.is_ok

    def _registry(self) -> str:
        assert self._settings.registry is not None
        ResultFormat(self._config)
        registry_for(self._settings.registry).reach()
        return f"{self._settings.registry.url} answers"

    def _brokers(self, opened: ExitStack) -> str:
        self._admin = opened.enter_context(first_contact(self._settings))
        self._admin.require_fencing()
        return f"connected by {connection_for(self._settings).protocol}, and they have transactions"

    def _topic(self, key: str) -> str:
        settings, name = self._settings, self._settings.topics[key]
        needed = NEEDS.get(key, {"WRITE"})
        try:
            found = self._admin.describe([name]).get(name)
        except FatalError:
            raise _denied(needed, f"the topic {name}") from None
        if found is None:
            return self._absent(key, name)
        if key == "input":
            self._partitions = found.partitions
        if key in CO_PARTITIONED and found.partitions < self._partitions:
            if not settings.create_topics:
                raise FatalError(f"{name} has {found.partitions} partitions; give it {self._partitions}")
            needed = needed | {"ALTER"}
        allowed = self._admin.topic_permissions(name)
        if allowed is not None and needed - allowed:
            raise _denied(needed - allowed, f"the topic {name}")
        permitted = "permissions not told" if allowed is None else f"{_listed(needed)} allowed"
        return f"{name}, {found.partitions} partition{'s' * (found.partitions > 1)}, {permitted}"

    def _absent(self, key: str, name: str) -> str:
        settings, configs = self._settings, creation_settings(self._settings, key)
        if key == "input":
            raise no_input(settings, self._admin)
        if key == "examples" and self._partitions == 1:
            return f"{name} is not needed while the input has one partition"
        if not settings.create_topics:
            shape = "".join(f", {setting}={value}" for setting, value in configs.items())
            size = size_for(key, self._partitions) or "the input's"
            raise FatalError(f"kafka.create_topics is false, so create {name}, with {size} partitions{shape}")
        partitions = size_for(key, self._partitions or 1)
        self._admin.ask_to_create(name, partitions, configs, settings.replication_factor, validate_only=True)
        return f"{name} does not exist yet, and can be created"

    def _fit(self) -> str:
        topics = Topics(self._settings, self._admin)
        check_fit(self._settings, self._admin, topics)
        refuse_taken_topics(self._settings, self._admin)
        return "they fit together"

    def _group(self) -> str:
        group = self._settings.group_id
        try:
            allowed = self._admin.group_permissions(group)
        except FatalError:
            allowed = set()
        if allowed is not None and "READ" not in allowed:
            raise _denied({"READ"}, f"the group {group}")
        return f"{group}, {'Read' if allowed else 'Describe'} allowed"

    def _transactions(self) -> str:
        prefix = f"{self._settings.group_id}."
        try:
            self._admin.look_up_transaction(f"{prefix}check")
        except FatalError:
            raise _denied({"WRITE"}, f"the transactional ids that begin {prefix}") from None
        return f"ids that begin {prefix} may be described; Write cannot be tried without writing"

    def _messages(self, client: str | None) -> str:
        config, names, count, rejected = self._config, set(), 0, []
        connection, decoder = connection_for(self._settings), decoder_for(config)
        with closing(open_client(client, connection).reader()) as reader:
            range_reader = RangeReader(reader, connection.timeout)
            for number in range(min(self._partitions, SAMPLED_PARTITIONS)):
                _, end = range_reader.bounds(place := TopicPartition(self._settings.input, number))
                for messages in range_reader.read(place, end - SAMPLED_OFFSETS, end):
                    for table, rows, rejections in decoder.decode(messages.values, 0).batches:
                        names.update(table.column_names)
                        count += len(rows)
                        rejected += [
                            f"{place}, offset {messages.offsets[row]}: {why}" for row, why in rejections
                        ]
        if len(rejected) > count:
            raise InputError(
                f"{len(rejected)} of the latest {count + len(rejected)} are unreadable. {rejected[0]}"
            )
        if not count:
            return "none to try"
        may_come_later = filter(None, (config.label, config.event, config.anomaly.feedback))
        self._engine.check_fields(sorted({*names, *may_come_later}))
        others = f"; {len(rejected)} would be dead letters, such as {rejected[0]}" if rejected else ""
        return f"{count} read with {client_name(client)}, with {len(names)} fields{others}"


def _listed(operations: set[str]) -> str:
    return " and ".join(sorted(map(str.title, operations)))


def _denied(operations: set[str], resource: str) -> FatalError:
    return FatalError(f"allow {_listed(operations)} on {resource}")
