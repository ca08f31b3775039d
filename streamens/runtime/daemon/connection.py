"""From the [kafka] table to what a client needs, secrets included."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from streamens.config.duration import seconds
from streamens.config.kafka import KafkaSettings
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.runtime.secrets import read_secret
from streamens_connectors.kafka.admin import Admin
from streamens_connectors.kafka.interface import Connection, FatalError, RetriableError, Sasl, Tls


def kafka_settings(config: Config) -> KafkaSettings:
    if config.kafka is None:
        raise ConfigError(
            'the configuration needs a [kafka] table with brokers = ["HOST:PORT"] and input = "TOPIC"'
        )
    settings = config.kafka.with_reviews() if config.reviews else config.kafka
    return settings.with_incidents() if config.incidents.enabled else settings


def connection_for(settings: KafkaSettings) -> Connection:
    """Secrets are read anew on each call, so a reconnection picks up a rotated file."""
    tls = sasl = None
    if files := settings.tls:
        password = read_secret("kafka.tls.key_password", files.key_password_env, files.key_password_file)
        tls = Tls(files.ca_file, files.crl_file, files.cert_file, files.key_file, password)
    if user := settings.sasl:
        password = read_secret("kafka.sasl.password", user.password_env, user.password_file)
        sasl = Sasl(user.mechanism, user.username, password or "")
    session_seconds = seconds(settings.session_timeout, "session_timeout")
    return Connection(settings.brokers, session_seconds, tls, sasl, group=settings.group_id)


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
