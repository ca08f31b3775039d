"""Settings for the Kafka daemon."""

from streamens.config.section import Section


class KafkaSettings(Section, frozen=True):
    """The brokers and topics of `streamens run`."""
