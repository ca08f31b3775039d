"""Settings for the Kafka daemon."""

import re
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from streamens.config.duration import seconds
from streamens.config.section import Section

# Kafka aborts no transaction later than 15 minutes by default, and ours may last two sessions.
SESSION_SECONDS = (1, 300)


class TlsSettings(Section, frozen=True):
    """Encryption. The table turns it on, even when empty."""

    ca_file: Annotated[
        str | None, Meta(description="The authorities to trust, as PEM. By default, the system's.")
    ] = None
    crl_file: Annotated[str | None, Meta(description="A list of revoked certificates, as PEM.")] = None
    cert_file: Annotated[str | None, Meta(description="This client's certificate, as PEM.")] = None
    key_file: Annotated[str | None, Meta(description="That certificate's private key, as PEM.")] = None
    key_password_env: Annotated[
        str | None, Meta(description="The environment variable that holds the key's password.")
    ] = None
    key_password_file: Annotated[str | None, Meta(description="The file that holds the key's password.")] = (
        None
    )

    def __post_init__(self) -> None:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("set both cert_file and key_file, or neither")
        if self.key_password_env is not None and self.key_password_file is not None:
            raise ValueError("set key_password_env or key_password_file, not both")


class SaslSettings(Section, frozen=True):
    """Signing in with a name and a password. The password itself is never a setting."""

    username: Annotated[str, Meta(min_length=1, description="The name to sign in with.")]
    mechanism: Annotated[
        Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"], Meta(description="How the password is proved.")
    ] = "SCRAM-SHA-512"
    password_env: Annotated[
        str | None, Meta(description="The environment variable that holds the password.")
    ] = None
    password_file: Annotated[str | None, Meta(description="The file that holds the password.")] = None

    def __post_init__(self) -> None:
        if (self.password_env is None) == (self.password_file is None):
            raise ValueError("set one of password_env and password_file")


class KafkaSettings(Section, frozen=True):
    """The brokers and topics of `streamens run`."""

    brokers: Annotated[
        tuple[str, ...], Meta(min_length=1, description="The brokers to ask first, each as `host:port`.")
    ]
    input: Annotated[str, Meta(description="The topic of JSON records.")]
    key: Annotated[
        str | None,
        Meta(description="The field that the input is keyed by, which chooses a partition."),
    ] = None
    group: Annotated[
        str | None, Meta(description="The consumer group of the workers. By default, `streamens.INPUT`.")
    ] = None
    output: Annotated[str | None, Meta(description="The topic of results. By default, `GROUP.results`.")] = (
        None
    )
    dead_letters: Annotated[
        str | None, Meta(description="The topic of bad messages. By default, `GROUP.dead-letters`.")
    ] = None
    state: Annotated[
        str | None, Meta(description="The compacted topic of models. By default, `GROUP.state`.")
    ] = None
    labels: Annotated[
        str | None, Meta(description="A topic of labels and feedback, keyed and partitioned like the input.")
    ] = None
    label_requests: Annotated[
        str | None, Meta(description="A topic for the results that are marked `wants_label`.")
    ] = None
    reviews: Annotated[
        str | None,
        Meta(
            description="The topic of results marked `review`, under a budget. By default, `GROUP.reviews`."
        ),
    ] = None
    alerts: Annotated[str | None, Meta(description="A topic for the results that are alerts.")] = None
    alert_cooldown: Annotated[
        str, Meta(description="How long after an alert the alerts topic gets no other with the same key.")
    ] = "5m"
    incidents: Annotated[
        str | None,
        Meta(description="The topic of incidents' events, if they are on. By default, `GROUP.incidents`."),
    ] = None
    client: Annotated[
        Literal["kafka-python", "confluent-kafka"],
        Meta(description="The client library. confluent-kafka is faster, and needs the `confluent` extra."),
    ] = "kafka-python"
    create_topics: Annotated[
        bool, Meta(description="Create every topic but the input, and add partitions as the input grows.")
    ] = True
    shared_topics: Annotated[
        bool, Meta(description="Write to topics that another group on the same input writes to.")
    ] = False
    snapshot_interval: Annotated[
        str, Meta(description="How often a partition's models are written to the state topic.")
    ] = "1m"
    session_timeout: Annotated[
        str, Meta(description="How long a worker may be silent before others take its partitions.")
    ] = "10s"
    lost_records: Annotated[
        Literal["stop", "skip"], Meta(description="What to do when Kafka has deleted unread messages.")
    ] = "stop"
    orphaned_state: Annotated[
        Literal["stop", "adopt", "discard"],
        Meta(
            description="What to do with stored models when offsets expire or are reset, or a topic is new."
        ),
    ] = "stop"
    tls: TlsSettings | None = None
    sasl: SaslSettings | None = None

    def __post_init__(self) -> None:
        for broker in self.brokers:
            address = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})", broker)
            if not address or int(address[1]) > 65535:
                # Not quoted back: a URL pasted here may hold a password.
                raise ValueError("each of brokers must be host:port, such as localhost:9092")
        topics = self.topics
        for key, topic in topics.items():
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
                raise ValueError(f"{key}: a topic's name is letters, digits, '.', '_' and '-', not {topic!r}")
            if (first := next(other for other in topics if topics[other] == topic)) != key:
                raise ValueError(f"{first} and {key} are both the topic {topic!r}; each needs its own")
        seconds(self.alert_cooldown, "alert_cooldown")
        seconds(self.snapshot_interval, "snapshot_interval")
        if not SESSION_SECONDS[0] <= seconds(self.session_timeout, "session_timeout") <= SESSION_SECONDS[1]:
            raise ValueError("session_timeout must be from 1s to 5m")

    @property
    def group_id(self) -> str:
        return self.group or f"streamens.{self.input}"

    def with_incidents(self) -> "KafkaSettings":
        """With the default topic for them, which exists only while they are on."""
        return replace(self, incidents=self.incidents or f"{self.group_id}.incidents")

    def with_reviews(self) -> "KafkaSettings":
        """Likewise, under a review budget."""
        return replace(self, reviews=self.reviews or f"{self.group_id}.reviews")

    @property
    def topics(self) -> dict[str, str]:
        """Every topic in use, by the key that names it."""
        named = {
            "input": self.input,
            "labels": self.labels,
            "output": self.output or f"{self.group_id}.results",
            "alerts": self.alerts,
            "incidents": self.incidents,
            "label_requests": self.label_requests,
            "reviews": self.reviews,
            "dead_letters": self.dead_letters or f"{self.group_id}.dead-letters",
            "state": self.state or f"{self.group_id}.state",
        }
        return {key: topic for key, topic in named.items() if topic is not None}
