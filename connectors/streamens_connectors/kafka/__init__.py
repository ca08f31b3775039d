"""Kafka behind one narrow interface. A client library is imported only when it is asked for."""

from importlib.util import find_spec

from streamens.errors import ConfigError
from streamens_connectors.kafka.interface import Client, Connection


def client_name(named: str | None) -> str:
    return named or ("confluent-kafka" if find_spec("confluent_kafka") else "kafka-python")


def open_client(name: str | None, connection: Connection) -> Client:
    if client_name(name) == "kafka-python":
        from streamens_connectors.kafka.python_client import PythonClient

        return PythonClient(connection)
    if find_spec("confluent_kafka") is None:
        raise ConfigError(
            'kafka.client: confluent-kafka is not installed; add it with pip install ".[confluent]"'
        )
    from streamens_connectors.kafka.confluent_client import ConfluentClient

    return ConfluentClient(connection)
