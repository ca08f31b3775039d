"""Settings for the Kafka daemon."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, field
from msgspec.structs import replace

from streamens.config.access import url_fault
from streamens.config.duration import seconds
from streamens.config.section import Section

# The client properties that `kafka.properties` may not set, by reason.
# Both libraries' names, and librdkafka's aliases.
REFUSED = {
    "exactly once depends on it": (
        r"(request\.required\.)?acks|enable\.idempotence|enable\.gapless\.guarantee|transactional\.id"
        r"|isolation\.level|(enable\.)?auto\.commit\..*|enable\.auto\..*|auto\.offset\.reset|offset\.store\..*"
        r"|(message\.send\.max\.)?retries|max\.in\.flight.*|queuing\.strategy|delivery\.report\.only\.error"
        r"|group\.(instance\.id|protocol.*|remote\.assignor)|partition\.assignment\.strategy"
        r"|enable\.partition\.eof|allow\.auto\.create\.topics|check\.crcs|queue\.buffering\.max\.messages"
    ),
    "it follows from kafka.session_timeout": (
        r"(session|transaction|message|delivery)\.timeout\.ms|heartbeat\.interval\.ms|max\.poll\.interval\.ms"
    ),
    "set kafka.brokers": r"bootstrap\.servers|metadata\.broker\.list",
    "set kafka.group": r"group\.id",
    "set kafka.compression": r"compression\.(type|codec)",
    "use [kafka.tls] and [kafka.sasl], which keep secrets out of this file": (
        r"(ssl|sasl|security|enable\.ssl|enable\.sasl|oauth)\..*"
    ),
    "it would run other code, or log what is sent": (
        r"plugin\..*|interceptors|debug|logger|test\..*|default\.topic\.config|kafka\.client|selector"
        r"|.*(serializer|partitioner|\.cb|\.callback|\.reporters)|on\.(commit|delivery)"
    ),
}

# Kafka aborts no transaction later than 15 minutes by default, and ours may last two sessions.
SESSION_SECONDS = (1, 300)
TOPIC_PREFIX = "kafka:"  # before a configuration's path, it names the input topic as a source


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
    """Signing in with a password or a token. Neither is ever a setting."""

    username: Annotated[
        Annotated[str, Meta(min_length=1)] | None,
        Meta(description="The name to sign in with. For OAUTHBEARER, the client's id."),
    ] = None
    mechanism: Annotated[
        Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER"],
        Meta(description="How to sign in."),
    ] = "SCRAM-SHA-512"
    password_env: Annotated[
        str | None, Meta(description="The environment variable that holds the password, or client secret.")
    ] = None
    password_file: Annotated[str | None, Meta(description="The file that holds it.")] = None
    token_url: Annotated[
        str | None, Meta(description="For OAUTHBEARER: where the client's id and secret get a token.")
    ] = None
    scope: Annotated[str | None, Meta(description="The scope to ask for there.")] = None
    token_callback: Annotated[
        str | None,
        Meta(
            description="Or a `module:function` that returns a token and its expiry, in seconds since 1970."
        ),
    ] = None
    extensions: Annotated[
        dict[str, str], Meta(description="Sent with the token, such as Confluent Cloud's `logicalCluster`.")
    ] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.mechanism != "OAUTHBEARER":
            if self.token_url or self.scope or self.token_callback or self.extensions:
                raise ValueError('tokens need mechanism = "OAUTHBEARER"')
        elif (self.token_url is None) == (self.token_callback is None):
            raise ValueError("OAUTHBEARER needs one of token_url and token_callback")
        if self.token_url is not None and (fault := url_fault(self.token_url)):
            raise ValueError(f"token_url {fault}")
        if self.token_callback is not None:
            if not re.fullmatch(r"(?!\d)\w+(\.\w+)*:(?!\d)\w+(\.\w+)*", self.token_callback):
                raise ValueError("token_callback must be module:function")
            if self.username or self.password_env or self.password_file or self.scope:
                raise ValueError("token_callback takes no username, password or scope")
        elif self.username is None:
            raise ValueError("set username")
        elif (self.password_env is None) == (self.password_file is None):
            raise ValueError("set one of password_env and password_file")


class RegistrySettings(Section, frozen=True):
    """A schema registry with Confluent's API, for Avro, Protobuf and JSON Schema messages."""

    url: Annotated[str, Meta(description="Its address, such as `http://localhost:8081`.")]
    username: Annotated[str | None, Meta(description="The name, or API key, for basic authentication.")] = (
        None
    )
    password_env: Annotated[
        str | None, Meta(description="The environment variable that holds the password.")
    ] = None
    password_file: Annotated[str | None, Meta(description="The file that holds the password.")] = None
    tls: TlsSettings | None = None

    def __post_init__(self) -> None:
        if fault := url_fault(self.url):
            raise ValueError(f"url {fault}")
        if (self.password_env is not None) + (self.password_file is not None) != (self.username is not None):
            raise ValueError("set username together with one of password_env and password_file")
        if self.tls and not self.url.startswith("https:"):
            raise ValueError("tls needs a url that begins with https://")
        if self.tls and self.tls.crl_file:
            raise ValueError("tls.crl_file: the registry's client reads no list of revoked certificates")


class KafkaSettings(Section, frozen=True):
    """The brokers and topics of `streamens run`."""

    brokers: Annotated[
        tuple[str, ...], Meta(min_length=1, description="The brokers to ask first, each as `host:port`.")
    ]
    input: Annotated[str, Meta(description="The topic of records.")]
    envelope: Annotated[
        Annotated[str, Meta(pattern=r"^[^.]+(\.[^.]+)*$")] | None,
        Meta(description="The part of an input message that is the record, such as `payload.after`."),
    ] = None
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
    output_format: Annotated[
        Literal["json", "avro"], Meta(description="How results are written. Avro needs `[kafka.registry]`.")
    ] = "json"
    dead_letters: Annotated[
        str | None, Meta(description="The topic of bad messages. By default, `GROUP.dead-letters`.")
    ] = None
    quote_dead_letters: Annotated[
        bool, Meta(description="Copy a bad message's key and value into its dead letter, secrets and all.")
    ] = False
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
    examples: Annotated[
        str | None,
        Meta(description="The topic of the examples that partitions share. By default, `GROUP.examples`."),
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
        Literal["kafka-python", "confluent-kafka"] | None,
        Meta(description="The client library. By default confluent-kafka, the faster, if it is installed."),
    ] = None
    properties: Annotated[
        dict[str, Any], Meta(description="Further properties of that library, such as `client.rack`.")
    ] = field(default_factory=dict)
    compression: Annotated[
        Literal["lz4", "zstd", "snappy", "gzip", "none"], Meta(description="For all that is written.")
    ] = "lz4"
    create_topics: Annotated[
        bool, Meta(description="Create every topic but the input, and add partitions as the input grows.")
    ] = True
    replication_factor: Annotated[
        Annotated[int, Meta(ge=1, le=32_767)] | None,
        Meta(description="For the topics that are created. By default, the brokers' own."),
    ] = None
    topic_settings: Annotated[
        dict[str, Any], Meta(description="For the topics that are created, such as `min.insync.replicas`.")
    ] = field(default_factory=dict)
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
    registry: RegistrySettings | None = None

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
        check_properties(self.properties)
        if not all(isinstance(value, str | int | float) for value in self.topic_settings.values()):
            raise ValueError('topic_settings: put each name in quotes, with one value: "retention.ms" = 1000')
        if "cleanup.policy" in self.topic_settings:
            raise ValueError(
                "topic_settings: cleanup.policy cannot be set here: the topics need different ones"
            )
        if self.output_format == "avro" and self.registry is None:
            raise ValueError('output_format = "avro" needs a [kafka.registry] table')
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

    def with_examples(self) -> "KafkaSettings":
        """Likewise, while partitions share."""
        return replace(self, examples=self.examples or f"{self.group_id}.examples")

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
            "examples": self.examples,
            "dead_letters": self.dead_letters or f"{self.group_id}.dead-letters",
            "state": self.state or f"{self.group_id}.state",
        }
        return {key: topic for key, topic in named.items() if topic is not None}


def check_properties(properties: Mapping[str, object]) -> None:
    for name, value in properties.items():
        if isinstance(value, Mapping):
            raise ValueError('properties: put a name with dots in quotes, as in "client.rack" = "a"')
        if not isinstance(value, str | int | float):
            raise ValueError(f"properties: {name} must be text, a number, true or false")
        dotted = name.replace("_", ".").lower()
        for reason, pattern in REFUSED.items():
            # librdkafka takes a topic's property with this prefix too.
            if re.fullmatch(rf"(topic\.)?({pattern})", dotted):
                raise ValueError(f"properties: {name} cannot be set here: {reason}")
