"""Connecting with kafka-python, and turning its errors into ours."""

import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.sasl.oauth import AbstractTokenProvider

from streamens.errors import ConfigError, StreamensError
from streamens_connectors.kafka.interface import (
    RETRY_BACKOFF_MS,
    Connection,
    FatalError,
    RetriableError,
    Sasl,
    Tls,
)

SIGN_IN_FAILURES = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)
REFUSALS = (
    errors.AuthorizationError,
    errors.InvalidSessionTimeoutError,
    errors.InconsistentGroupProtocolError,
    errors.MessageSizeTooLargeError,
    errors.InvalidRecordError,
)
# A wrong address should be reported while the person who typed it is still looking.
BOOTSTRAP_SECONDS = 8
# confluent-kafka ends an offset's metadata with this, and reads on past the end of any that lacks it.
METADATA_END = "\0"


@contextmanager
def translated(doing: str) -> Iterator[None]:
    try:
        yield
    except SIGN_IN_FAILURES as error:
        raise FatalError(
            f"the brokers refused the sign-in; check [kafka.sasl] and the password ({error})"
        ) from None
    except REFUSALS as error:
        raise FatalError(f"the brokers refused {doing}: {error}") from None
    except errors.KafkaError as error:
        raise RetriableError(f"{doing}: {error}") from None


class Network(KafkaNetClient):  # type: ignore[misc]
    def await_ready(self, node_id: Any, timeout_ms: float = 30_000) -> bool:
        """The producer expects False for a coordinator that is down. On the error that it gets instead, it
        drops the request, and the transaction waits for an answer until its time is up."""
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except errors.KafkaConnectionError:
            time.sleep(RETRY_BACKOFF_MS / 1000)
            return False


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, sasl: Sasl) -> None:
        self._sasl = sasl

    def token(self) -> str:
        assert self._sasl.token is not None
        try:
            return self._sasl.token().value
        except (RetriableError, StreamensError) as error:  # on the library's thread, which expects its own
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return dict(self._sasl.extensions)


def properties_for(kind: Any, connection: Connection) -> dict[str, Any]:
    """Those that this kind of client takes. The library has underscores where Kafka has dots."""
    taken = {}
    for name, value in connection.properties.items():
        if (key := name.replace(".", "_")) in kind.DEFAULT_CONFIG:
            if isinstance(kind.DEFAULT_CONFIG[key], int | float) and isinstance(value, str):
                raise ConfigError(f"kafka.properties: write the value of {name} without quotes")
            taken[key] = value
    return taken


def connect(kind: type, connection: Connection, **settings: Any) -> Any:
    """A consumer, producer or admin client that has reached a broker."""
    settings = _common_settings(connection) | settings | properties_for(kind, connection)
    networks: list[KafkaNetClient] = []
    failures: list[Exception] = []

    def watched_network(**config: Any) -> KafkaNetClient:
        networks.append(Network(**config))
        # The library accepts these two settings, but never hands them to the part that asks for metadata.
        networks[0].cluster.config.update(allow_auto_create_topics=False, retry_backoff_ms=RETRY_BACKOFF_MS)
        _record_failures(networks[0]._manager, failures)
        return networks[0]

    with translated(f"connecting to {', '.join(connection.brokers)}"):
        try:
            client = kind(**settings, kafka_client=watched_network)
        except errors.KafkaError as error:
            for network in networks:  # or each attempt of an outage would leave a thread behind
                network.close()
            if isinstance(error, errors.KafkaConfigurationError):
                raise ConfigError(f"kafka: kafka-python refuses a setting: {error}") from None
            raise failures[0] if failures else error from None  # the last is only the clock running out
    del networks[0]._manager.get_connection
    return client


def _record_failures(manager: Any, failures: list[Exception]) -> None:
    """The library only logs why a bootstrap fails, and tries a wrong password until its time is up."""
    get_connection = manager.get_connection

    def record(error: Exception) -> None:
        failures.append(error if isinstance(error, errors.KafkaError) else errors.KafkaConnectionError(error))

    def watched(*arguments: Any, **options: Any) -> Any:
        if failures and isinstance(failures[0], SIGN_IN_FAILURES):
            raise failures[0]
        link = get_connection(*arguments, **options)
        link.close_future.add_errback(record)
        link._sasl_authenticate = partial(_sign_in, link, failures)
        return link

    manager.get_connection = watched


async def _sign_in(link: Any, failures: list[Exception], timeout_at: float) -> None:
    """A broker hangs up as it refuses, and the library drops any bytes that arrive with a hang-up."""
    receive = link.transport._sock_recv

    def receive_all() -> tuple[bytes, Exception | None]:
        data, error = receive()
        return data, None if data else error

    link.transport._sock_recv = receive_all
    try:
        await type(link)._sasl_authenticate(link, timeout_at)
    except SIGN_IN_FAILURES as error:
        failures.insert(0, error)
        raise


def _common_settings(connection: Connection) -> dict[str, Any]:
    settings = {
        "bootstrap_servers": list(connection.brokers),
        "client_id": "streamens",
        "bootstrap_timeout_ms": min(connection.timeout, BOOTSTRAP_SECONDS) * 1000,
        "request_timeout_ms": int(connection.timeout * 1000),
        "connections_max_idle_ms": int(connection.timeout * 1000) + 500_000,
        "metadata_max_age_ms": int(connection.session_seconds * 1000),  # how new partitions are noticed
        "retry_backoff_ms": RETRY_BACKOFF_MS,
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": connection.protocol,
    }
    if connection.tls:
        settings["ssl_context"] = ssl_context(connection.tls)
    if connection.sasl:
        settings["sasl_mechanism"] = connection.sasl.mechanism
        if connection.sasl.token:
            settings["sasl_oauth_token_provider"] = _TokenProvider(connection.sasl)
        else:
            settings["sasl_plain_username"] = connection.sasl.username
            settings["sasl_plain_password"] = connection.sasl.password
    return settings


def ssl_context(tls: Tls) -> ssl.SSLContext:
    """Our own context, because the library's `ssl_crlfile` raises."""
    with _loading("ca_file", tls.ca_file):
        context = ssl.create_default_context(cafile=tls.ca_file)
    if tls.crl_file:
        with _loading("crl_file", tls.crl_file):
            context.load_verify_locations(tls.crl_file)
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    if tls.cert_file:
        with _loading("cert_file", f"{tls.cert_file} with the key {tls.key_file} and its password"):
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(tls.cert_file, tls.key_file, tls.key_password or "")
    return context


@contextmanager
def _loading(key: str, what: str | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"kafka.tls.{key}: cannot load {what}: {error.strerror}") from None
