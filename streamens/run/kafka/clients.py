"""One set of clients, from connecting until the first error."""

import time
from contextlib import ExitStack, closing

from streamens.config.kafka import KafkaSettings
from streamens.run.kafka.connection import connection_for
from streamens.run.kafka.range_reader import RangeReader
from streamens.run.kafka.topics import Topics, ensure_topics
from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.admin import Admin, are_unchanged
from streamens_connectors.kafka.interface import Producer, RetriableError

RECHECK_SECONDS = 0.5


class Clients:
    def __init__(self, settings: KafkaSettings, transactional_id: str) -> None:
        self._settings = settings
        connection = connection_for(settings)
        client = open_client(settings.client, connection)
        with ExitStack() as opened:
            self._admin = opened.enter_context(closing(Admin(connection)))
            self.topics = ensure_topics(settings, self._admin)
            # Reusing the id aborts whatever the last producer left open.
            self.producer = opened.enter_context(closing(client.producer(transactional_id)))
            self.reader = opened.enter_context(closing(client.reader()))
            self.range_reader = RangeReader(
                opened.enter_context(closing(client.reader())), 2 * connection.timeout
            )
            self.member = opened.enter_context(closing(client.member(settings.group_id, settings.input)))
            self._opened = opened.pop_all()
        self._connection, self._client = connection, client
        self._answered_at = self._check_at = time.monotonic()

    def plain_producer(self) -> Producer:
        """A new one, with no transactions, for the caller to close."""
        return self._client.producer(None)

    def check_topics(self, now: bool = False) -> None:
        """Notices a topic that has grown or been recreated, and brokers that left while all was quiet."""
        if not now and time.monotonic() < self._check_at:
            return
        try:
            found = Topics(self._settings, self._admin).found
        except RetriableError:
            # One broker of several may be restarting, which is no reason to leave the group.
            if now or time.monotonic() - self._answered_at > self._connection.timeout:
                raise
            self._check_at = time.monotonic() + RECHECK_SECONDS
            return
        if not are_unchanged(self.topics.found, found):
            raise RetriableError("a topic was deleted, recreated or given more partitions")
        self._answered_at = time.monotonic()
        self._check_at = self._answered_at + self._connection.session_seconds

    def close(self) -> None:
        self._opened.close()
