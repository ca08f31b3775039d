"""Serving the daemon's models. It joins no group, and writes nothing."""

import time
from contextlib import ExitStack, closing
from threading import Event

from streamens.config.schema import Config
from streamens.config.serve import ServeSettings
from streamens.engine import Engine
from streamens.errors import CheckpointError, StreamensError
from streamens.run import logs
from streamens.run.backoff import Backoff
from streamens.run.kafka.connection import connection_for, first_contact, kafka_settings
from streamens.run.kafka.key_sample import KeySample
from streamens.run.kafka.labels import with_label_events
from streamens.run.kafka.range_reader import RangeReader
from streamens.run.kafka.sharing import incoming_for
from streamens.run.kafka.topics import Topics
from streamens.run.partitions.router import configured_key
from streamens.run.partitions.routing import NO_ROUTING
from streamens.run.rule_files import RuleFiles
from streamens.run.serve.models import Models, Served
from streamens.run.serve.replica import Replica
from streamens.run.serve.source import ModelSource
from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.admin import Admin
from streamens_connectors.kafka.interface import PartitionReader, RetriableError, TopicPartition

POLL_SECONDS = 0.05
CHECK_SECONDS = 2  # a poll cannot tell a quiet topic from brokers that are gone, so this is asked too


class Follower(ModelSource):
    """Whatever goes wrong, the models that it has go on serving, and the lag grows."""

    mode = "following"

    def __init__(self, config: Config, settings: ServeSettings) -> None:
        self._settings, self._config = kafka_settings(config), with_label_events(config)
        Engine(self._config)
        super().__init__(Models(self._config, None, [None], RuleFiles(config)), settings)
        self._current_at: dict[int, float] = {}
        self._trouble: str | None = None
        self._backoff, self._keys = Backoff(), KeySample(self._config, 1)
        with first_contact(self._settings) as admin:
            if "input" in (topics := Topics(self._settings, admin, only_reads=True)).found:
                self._resize(topics.partitions)

    def why_unready(self) -> str | None:
        if absent := [str(at) for at, served in enumerate(self.models.partitions) if served is None]:
            return self._trouble or f"waiting for the models of partitions: {', '.join(absent)}"
        if self.models.routing is None:
            return NO_ROUTING
        return super().why_unready()

    def lags(self) -> dict[int, float]:
        return {number: max(time.time() - at, 0) for number, at in self._current_at.items()}

    def run(self, stopping: Event) -> None:
        while not stopping.wait(POLL_SECONDS):
            try:
                if self._backoff.is_due:
                    self._connect(stopping)
            except (RetriableError, StreamensError) as error:
                self._trouble = str(error)
                if self._backoff.fail():
                    logs.warn("interrupted", cause=str(error), failures=self._backoff.failures)

    def _connect(self, stopping: Event) -> None:
        connection = connection_for(self._settings)
        client = open_client(self._settings.client, connection)
        with ExitStack() as opened:
            admin = opened.enter_context(closing(Admin(connection)))
            if cause := (topics := Topics(self._settings, admin, only_reads=True)).why_unreadable():
                raise RetriableError(cause)
            self._resize(topics.partitions)
            reader, second = (opened.enter_context(closing(client.reader())) for _ in range(2))
            range_reader = RangeReader(second, 2 * connection.timeout)
            incoming = incoming_for(topics, range_reader) if "examples" in topics.names else None
            self._keys = KeySample(self._config, topics.partitions)
            self._keys.read_latest(topics, range_reader)
            sources = self._config, topics, range_reader, incoming, self._keys
            replicas = [Replica(*sources, at) for at in range(topics.partitions)]
            reading: dict[TopicPartition, int] = {}
            self._trouble = None
            while not stopping.is_set():
                check_at = time.monotonic() + CHECK_SECONDS
                while time.monotonic() < check_at and not stopping.is_set():
                    self._follow(reader, reading, replicas, stopping)
                now = Topics(self._settings, admin, only_reads=True)
                if now.ids != topics.ids or now.partitions != len(replicas):
                    raise RetriableError("a topic was deleted, recreated or given more partitions")
                if failures := self._backoff.succeed():
                    logs.info("recovered", failures=failures)

    def _follow(
        self,
        reader: PartitionReader,
        reading: dict[TopicPartition, int],
        replicas: list[Replica],
        stopping: Event,
    ) -> None:
        """`reading` is where the reader stands."""
        wanted = {each: offset for replica in replicas for each, offset in replica.wanted().items()}
        if wanted != reading:
            reader.assign(wanted)
        arrived, polled_at = reader.poll(POLL_SECONDS), time.time()
        reading.clear()
        reading |= wanted | {each: messages.end for each, messages in arrived.items()}
        for replica in replicas:
            replica.receive(arrived)
            replica.advance()
            self._update_routing()
            if replica.must_load:
                self._load(replica, stopping)
            if (current_at := replica.current_at(polled_at)) is not None:
                self._current_at = self._current_at | {replica.number: current_at}

    def _update_routing(self) -> None:
        before, self.models.routing = self.models.routing, self._keys.best()
        if before and not self.models.routing:
            logs.warn("wrong_key", key=self.models.key, cause=NO_ROUTING)

    def _load(self, replica: Replica, stopping: Event) -> None:
        loading, models = replica.load(), self.models
        try:
            while not stopping.is_set():
                next(loading)
        except StopIteration as ended:
            partitions = list(models.partitions)
            partitions[replica.number] = ended.value
            self._publish(models.key, partitions)
            self.loads["loaded"] += 1
            logs.info("loaded", partition=replica.number)
        except CheckpointError as error:
            self._trouble = str(error)
            self.loads["failed"] += 1
            logs.warn("load_failed", partition=replica.number, cause=str(error))

    def _publish(self, key: str | None, partitions: list[Served | None]) -> None:
        models = Models(self._config, key, partitions, self.models.rule_files, self.models.routing)
        models.follow_rules()
        self.models = models

    def _resize(self, count: int) -> None:
        partitions = [*self.models.partitions, *[None] * count][:count]
        self._publish(configured_key(self._settings, count), partitions)
        self._current_at = {number: at for number, at in self._current_at.items() if number < count}
