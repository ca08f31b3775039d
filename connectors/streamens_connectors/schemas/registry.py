"""A schema registry with Confluent's API, by Confluent's client."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from streamens.errors import ConfigError, InputError, StreamensError
from streamens_connectors.kafka.interface import FatalError, RetriableError, Tls
from streamens_connectors.schemas.avro import AvroSchema
from streamens_connectors.schemas.json_schema import json_layout
from streamens_connectors.schemas.layout import Layout
from streamens_connectors.schemas.protobuf import ProtobufSchema

TIMEOUT_SECONDS = 10
MOST_SCHEMAS_KEPT = 1000
SCHEMA_NOT_FOUND = 40403  # a bare 404 may be a proxy's, or a wrong path's
NOT_BY_SUBJECT = (40401, 40301)  # the subject does not exist, or may not be read

# From a message's body to its layout, and the bytes which that reads. Raises InputError.
Selector = Callable[[bytes], tuple[Layout, bytes]]


@dataclass(frozen=True)
class Access:
    url: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: Tls = field(default_factory=Tls)


class Registry:
    """`access` is called for each request, so that secrets can be rotated."""

    def __init__(self, access: Callable[[], Access]) -> None:
        self._access = access
        self._selectors: dict[tuple[int, str], Selector] = {}

    def selector(self, schema_id: int, subject: str) -> Selector | None:
        """None if the registry says that it has no such schema, which it may yet be given.

        An id is unique only within a context, which the registry finds by the subject. A producer may name
        its subjects by record and not by topic, so the id is then asked for alone.
        """
        if (selector := self._selectors.get((schema_id, subject))) is None and (
            selector := self._fetch(schema_id, subject) or self._fetch(schema_id, None)
        ):
            if len(self._selectors) >= MOST_SCHEMAS_KEPT:
                self._selectors.clear()
            self._selectors[schema_id, subject] = selector
        return selector

    def register_avro(self, subject: str, text: str) -> int:
        with self._client(f"registering the subject {subject}") as client:
            return int(client.register_schema(subject, Schema(text, "AVRO")))

    def reach(self) -> None:
        with self._client("listing the schema types") as client:
            client.get_schema_types()

    def _fetch(self, schema_id: int, subject: str | None) -> Selector | None:
        with self._client(f"fetching the schema {schema_id}") as client:
            try:
                schema = client.get_schema(schema_id, subject)
            except SchemaRegistryError as error:
                if error.error_code == SCHEMA_NOT_FOUND or (subject and error.error_code in NOT_BY_SUBJECT):
                    return None
                raise
            if form := "serialized" if schema.schema_type == "PROTOBUF" else None:
                client.clear_caches()  # or it would give the text again
                schema = client.get_schema(schema_id, subject, fmt=form)
            references: dict[str, str] = {}
            if schema.schema_type != "JSON":
                _gather(client, schema, form, references, set())
        return _selector(schema.schema_type or "AVRO", schema.schema_str or "", references)

    @contextmanager
    def _client(self, doing: str) -> Iterator[Any]:
        access = self._access()
        settings = {
            "url": access.url,
            "timeout": TIMEOUT_SECONDS,
            "max.retries": 0,  # the caller's loop retries, and heeds a signal meanwhile
            "basic.auth.user.info": access.username and f"{access.username}:{access.password}",
            "ssl.ca.location": access.tls.ca_file,
            "ssl.certificate.location": access.tls.cert_file,
            "ssl.key.location": access.tls.key_file,
            # With no password at all, OpenSSL would ask for one on the terminal.
            "ssl.key.password": access.tls.cert_file and (access.tls.key_password or ""),
        }
        try:
            client = SchemaRegistryClient(
                {key: value for key, value in settings.items() if value is not None}
            )
        except OSError as error:
            raise ConfigError(f"kafka.registry.tls: cannot load its files: {error.strerror}") from None
        try:
            with client:
                yield client
        except SchemaRegistryError as error:
            status = error.http_status_code
            # Only the registry's own words are quoted: a proxy's page may echo the request's headers.
            cause = f"HTTP {status}" + (f", {error.error_message}" if (error.error_code or 0) > 0 else "")
            if status in (401, 403, 409, 422):
                raise FatalError(f"the schema registry refused {doing}: {cause}") from None
            raise RetriableError(f"the schema registry, {doing}: {cause}") from None
        except StreamensError:
            raise
        except Exception as error:  # the network's, or a reply that is not the API's
            raise RetriableError(f"the schema registry, {doing}: {type(error).__name__}: {error}") from None


def _gather(client: Any, schema: Any, form: str | None, texts: dict[str, str], seen: set[str]) -> None:
    """The texts that a schema refers to, each after those that it refers to."""
    for reference in schema.references or ():
        if reference.name not in seen:
            seen.add(reference.name)
            found = client.get_version(reference.subject, reference.version, deleted=True, fmt=form).schema
            _gather(client, found, form, texts, seen)
            texts[reference.name] = found.schema_str


def _selector(language: str, text: str, references: dict[str, str]) -> Selector:
    try:
        if language == "PROTOBUF":
            return ProtobufSchema(text, references).select
        if language not in ("AVRO", "JSON"):
            raise InputError(f"schemas of the type {language} are not supported")
        layout = json_layout(text) if language == "JSON" else AvroSchema(text, references.values()).layout()
    except InputError as error:
        cause = str(error)

        def refuse(body: bytes) -> tuple[Layout, bytes]:
            raise InputError(cause)

        return refuse
    return lambda body: (layout, body)
