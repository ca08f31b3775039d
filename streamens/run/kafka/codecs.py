"""From the [kafka] table to how messages are decoded, and results encoded."""

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

import pyarrow as pa

from streamens.config.kafka import KafkaSettings, RegistrySettings
from streamens.config.schema import Config
from streamens.output import RESERVED, output_schema
from streamens.run.kafka.connection import kafka_settings, tls_for
from streamens.run.secrets import read_secret
from streamens.run.sources.files import named_fields
from streamens_connectors.kafka.interface import FatalError, Tls
from streamens_connectors.messages import encode
from streamens_connectors.schemas import require_extra
from streamens_connectors.schemas.decoder import Decoder, Roles, frame

if TYPE_CHECKING:
    from streamens_connectors.schemas.registry import Registry

RESULT_TOPICS = ("output", "alerts", "label_requests", "reviews")


def decoder_for(config: Config, topic: str = "input") -> Decoder:
    """For the topic of this key. Only the input's messages are in an envelope."""
    settings = kafka_settings(config)
    envelope = settings.envelope if topic == "input" else None
    registry = registry_for(settings.registry) if settings.registry else None
    roles = Roles(config.id, config.event, config.label, config.anomaly.feedback, topic == "labels")
    return Decoder(registry, settings.topics.get(topic, ""), envelope, named_fields(config), roles)


@cache  # so that a process asks for each schema once
def registry_for(settings: RegistrySettings) -> "Registry":
    require_extra("kafka.registry", "confluent_kafka", "authlib", "fastavro", "google.protobuf")
    from streamens_connectors.schemas.registry import Access, Registry

    def access() -> Access:
        password = read_secret("kafka.registry.password", settings.password_env, settings.password_file)
        tls = tls_for("kafka.registry.tls", settings.tls) if settings.tls else Tls()
        return Access(settings.url, settings.username, password, tls)

    access()  # a secret that is missing is a mistake to report at the start
    return Registry(access)


class ResultFormat:
    """JSON, or Avro under a registered schema."""

    def __init__(self, config: Config) -> None:
        self._settings: KafkaSettings = kafka_settings(config)
        self.encode: Callable[[pa.Table], list[bytes]] = encode
        self.quotes = self._settings.quote_dead_letters
        self.quotes_bytes = self._settings.registry is not None  # in dead letters
        self._writer = None
        if self._settings.registry and self._settings.output_format == "avro":
            registry_for(self._settings.registry)
            from streamens_connectors.schemas.avro import AvroWriter

            position = [(name, pa.int64()) for name in RESERVED]
            self._writer = AvroWriter(pa.schema([*output_schema(config), *position]))

    def register(self) -> None:
        """Before the first result. It asks the registry only until that has answered once."""
        if self._writer is None or self._settings.registry is None or self.encode is not encode:
            return
        registry, topics = registry_for(self._settings.registry), self._settings.topics
        subjects = [f"{topics[key]}-value" for key in RESULT_TOPICS if key in topics]
        first, *others = {registry.register_avro(subject, self._writer.text) for subject in subjects}
        if others:  # an alert is a copy of its result's bytes
            raise FatalError(f"the schema registry gave one schema several ids, for {', '.join(subjects)}")
        self.encode = partial(self._writer.encode, prefix=frame(first))
