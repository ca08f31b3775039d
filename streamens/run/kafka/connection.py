"""From the [kafka] table to what a client needs, secrets included."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from streamens.config.duration import seconds
from streamens.config.kafka import KafkaSettings, TlsSettings
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.run.kafka.tokens import tokens_for
from streamens.run.secrets import read_secret
from streamens_connectors.kafka.admin import Admin
from streamens_connectors.kafka.interface import Connection, FatalError, RetriableError, Sasl, Tls


def kafka_settings(config: Config) -> KafkaSettings:
    if config.kafka is None:
        raise ConfigError(
            'the configuration needs a [kafka] table with brokers = ["HOST:PORT"] and input = "TOPIC"'
        )
    settings = config.kafka.with_reviews() if config.reviews else config.kafka
    settings = settings.with_examples() if config.shares else settings
    return settings.with_incidents() if config.incidents.enabled else settings


def connection_for(settings: KafkaSettings) -> Connection:
    """Secrets are read anew on each call, so a reconnection picks up a rotated file."""
    sasl = None
    if (user := settings.sasl) and user.mechanism == "OAUTHBEARER":
        tokens = tokens_for(user)
        tokens()  # here, where a refusal can be reported, and not first on a library's thread
        sasl = Sasl(user.mechanism, "", "", tokens, user.extensions)
    elif user:
        password = read_secret("kafka.sasl.password", user.password_env, user.password_file)
        sasl = Sasl(user.mechanism, user.username or "", password or "")
    return Connection(
        settings.brokers,
        seconds(settings.session_timeout, "session_timeout"),
        tls_for("kafka.tls", settings.tls) if settings.tls else None,
        sasl,
        group=settings.group_id,
        compression=settings.compression,
        properties=settings.properties,
    )


def tls_for(key: str, files: TlsSettings) -> Tls:
    password = read_secret(f"{key}.key_password", files.key_password_env, files.key_password_file)
    return Tls(files.ca_file, files.crl_file, files.cert_file, files.key_file, password)


@contextmanager
def first_contact(settings: KafkaSettings) -> Iterator[Admin]:
    """Brokers that have never answered are more likely misnamed than down, so this does not wait."""
    try:
        admin = Admin(connection_for(settings))
    except RetriableError as error:
        raise FatalError(
            f"cannot reach Kafka. Check that it is running, and that kafka.brokers, [kafka.tls] and "
            f"[kafka.sasl] match its listener ({error})"
        ) from None
    with closing(admin):
        yield admin
