"""The loop of `streamens notify`: read, deliver, commit; and on any error of Kafka's, new clients."""

import time
import uuid
from contextlib import closing

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.run import logs
from streamens.run.backoff import Backoff
from streamens.run.delivery.backlog import Backlog
from streamens.run.delivery.metrics import DeliveryMetrics
from streamens.run.delivery.sink import receiver_for
from streamens.run.kafka.connection import first_contact, kafka_settings
from streamens.run.notify.subscription import Subscription
from streamens_connectors.kafka.interface import Assignment, RetriableError

POLL_SECONDS = 0.2


class Notifier:
    def __init__(self, config: Config) -> None:
        self._settings = kafka_settings(config)
        self._receiver = receiver_for(config, self._settings.group_id)
        self._apart = config.incidents.apart
        self._group = f"{self._settings.group_id}.notify"
        self._transactional_id = f"{self._group}.{uuid.uuid4()}"
        self._backlog = Backlog(self._receiver)  # it outlives the clients, and so an outage of Kafka
        self._has_caught_up = False
        self._backoff = Backoff()
        self._stopping = False

    def serve_metrics(self, host: str, port: int) -> None:
        """Until the process ends."""
        registry = CollectorRegistry()
        registry.register(DeliveryMetrics(lambda: self._backlog))
        ProcessCollector(registry=registry)
        try:
            server, _ = start_http_server(port, host, registry)
        except (OSError, UnicodeError) as error:
            raise ConfigError(
                f"notify.metrics_port: cannot listen on {host!r}, port {port}: {error}"
            ) from None
        logs.info("listening", port=server.server_port)

    def stop(self) -> None:
        """Finish the request, commit, and leave. Safe in a signal handler."""
        self._stopping = True

    def run(self) -> None:
        """Until `stop`. Raises StreamensError for what waiting cannot mend."""
        with first_contact(self._settings):
            logs.info("started", group=self._group, topic=self._settings.incidents)
        while not self._stopping:
            try:
                with closing(Subscription(self._settings, self._group, self._transactional_id)) as topic:
                    self._serve(topic)
            except RetriableError as error:
                if self._backoff.fail():
                    logs.warn("interrupted", cause=str(error), failures=self._backoff.failures)
                while not (self._stopping or self._backoff.is_due):
                    self._deliver()
                    time.sleep(POLL_SECONDS)
        logs.info("stopped")

    def _serve(self, topic: Subscription) -> None:
        loaded = None
        while not self._stopping:
            topic.check_topic()
            if (assignment := topic.member.poll()) is None:
                self._deliver()
            elif assignment is not loaded:
                self._load(topic, loaded := assignment)
            else:
                self._step(topic, assignment)

    def _load(self, topic: Subscription, assignment: Assignment) -> None:
        backlog = Backlog(self._receiver)
        for _ in topic.load(assignment, backlog, self._apart):
            if self._stopping:
                return
        backlog.dropped = self._backlog.dropped
        self._backlog, self._has_caught_up = backlog, False
        logs.info("assigned", partitions=assignment.partitions, open=backlog.open)

    def _step(self, topic: Subscription, assignment: Assignment) -> None:
        if not self._backlog.is_full:
            topic.read(POLL_SECONDS)
            topic.commit(self._backlog, assignment)  # so that a successor would merge these alike
        elif not self._backlog.is_due:
            time.sleep(POLL_SECONDS)
        self._has_caught_up = topic.has_caught_up
        self._deliver()
        topic.commit(self._backlog, assignment)
        if failures := self._backoff.succeed():
            logs.info("recovered", failures=failures)

    def _deliver(self) -> None:
        """An incident that seems open may have closed further on in the topic, so reading comes first."""
        if self._has_caught_up:
            self._backlog.remind_if_due()
        if self._has_caught_up or self._backlog.is_full:
            self._backlog.deliver_due(lambda: self._stopping)
