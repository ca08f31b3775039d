"""Avro, by fastavro."""

import io
import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO, Any

import fastavro
import pyarrow as pa
from fastavro.read import LOGICAL_READERS

from streamens.errors import ConfigError, InputError
from streamens_connectors.schemas import connect
from streamens_connectors.schemas.layout import Described, Kind, Layout, kinds_of, to_json

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["float", "double", "decimal"], "number"),
    **dict.fromkeys(["string", "bytes", "fixed"], "string"),
    "enum": "category",
}
_TIMES = re.compile(r"date|(local-)?timestamp-\w+")
_TYPES = {pa.int64(): "long", pa.float64(): "double", pa.bool_(): "boolean", pa.string(): "string"}

# Logical types are renamed with this, so that our readers do not replace those of other users of fastavro.
_OURS = "streamens."


def _or_missing(read: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return read(*arguments)
    except (ArithmeticError, KeyError, TypeError, ValueError):
        return None


def _read_connect(value: Any, schema: Any, _: Any) -> Any:
    return connect.converted(schema["connect.name"], value, schema.get("connect.parameters"))


LOGICAL_READERS.update(
    {name.replace("-", f"-{_OURS}", 1): partial(_or_missing, read) for name, read in LOGICAL_READERS.items()}
    | {f"{kind}-{_OURS}connect": _read_connect for kind in ("int", "bytes", "record")}
)


def _with_our_readers(node: dict[str, Any]) -> dict[str, Any]:
    if "logicalType" in node:
        return node | {"logicalType": f"{_OURS}{node['logicalType']}"}
    if str(node.get("connect.name")) in connect.KINDS:
        return node | {"logicalType": f"{_OURS}connect"}
    return node


class AvroSchema:
    """`references` are the schemas that it names, each after those that it names in turn."""

    def __init__(self, text: str, references: Iterable[str] = ()) -> None:
        self._named: dict[str, Any] = {}
        self._is_empty: dict[str, bool] = {}
        try:
            for each in (*references, text):
                self._parsed = fastavro.parse_schema(
                    json.loads(each, object_hook=_with_our_readers), self._named
                )
            self._check(self._parsed, ())
        except InputError:
            raise
        except Exception as error:  # fastavro raises whatever a malformed schema leads to
            raise InputError(f"not an Avro schema: {error!r}") from None
        self.kinds = kinds_of(self._parsed, self._describe)

    def layout(self) -> Layout:
        return Layout(self._as_json, self.kinds)

    def read(self, stream: IO[bytes]) -> bytes:
        """The next record, as JSON."""
        return to_json(fastavro.schemaless_reader(stream, self._parsed))

    def _as_json(self, body: bytes) -> bytes:
        stream = io.BytesIO(body)
        try:
            record = self.read(stream)
        except Exception as error:  # likewise for damaged bytes
            # Not its repr, which may hold the message's bytes.
            raise InputError(f"not Avro of this schema: {type(error).__name__}: {error}") from None
        if stream.tell() < len(body):
            raise InputError(f"not Avro of this schema: {len(body) - stream.tell():,} bytes are left over")
        return record

    def _check(self, node: Any, within: tuple[str, ...]) -> bool:
        """Refuses a schema by which a few bytes could overflow fastavro's stack or fill the memory.
        Returns whether a value takes no bytes."""
        if isinstance(node, list):
            for branch in node:
                self._check(branch, within)
            return False
        if isinstance(node, str):
            if node in within:
                raise InputError(f"the Avro record {node} contains itself, which is not supported")
            if node in self._named and node not in self._is_empty:
                self._is_empty[node] = self._check(self._named[node], within)
            return self._is_empty.get(node, node == "null")
        if "fields" in node:
            return all([self._check(field["type"], (*within, node["name"])) for field in node["fields"]])  # noqa: C419
        if node["type"] == "array" and self._check(node["items"], within):
            raise InputError("an Avro array of items that take no bytes is not supported")
        if node["type"] == "map":
            self._check(node["values"], within)
        return node["type"] == "null" or (node["type"] == "fixed" and not node["size"])

    def _describe(self, node: Any) -> Described[Any]:
        if isinstance(node, list):
            branches = [branch for branch in node if branch != "null"]
            return self._describe(branches[0]) if len(branches) == 1 else None
        if isinstance(node, str):
            return self._describe(self._named[node]) if node in self._named else _KINDS.get(node)
        if kind := connect.KINDS.get(str(node.get("connect.name"))):
            return kind
        if "fields" in node:
            return {field["name"]: field["type"] for field in node["fields"]}
        if _TIMES.fullmatch(logical := str(node.get("logicalType")).removeprefix(_OURS)):
            return "time"
        return _KINDS.get(logical) or _KINDS.get(node["type"])


class AvroWriter:
    """Every field is optional, so that a change of the output fields is a compatible one."""

    def __init__(self, schema: pa.Schema) -> None:
        self._names = [re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII) for name in schema.names]
        if repeated := [name for name in self._names if self._names.count(name) > 1]:
            raise ConfigError(f"keep: two fields would both be named {repeated[0]!r} in Avro")
        record = _record("Result", self._names, schema.types)
        self.text = json.dumps(record)
        self._parsed = fastavro.parse_schema(record)

    def encode(self, table: pa.Table, prefix: bytes) -> list[bytes]:
        values = []
        for row in table.rename_columns(self._names).to_pylist():
            stream = io.BytesIO()
            fastavro.schemaless_writer(stream, self._parsed, row)
            values.append(prefix + stream.getvalue())
        return values


def _record(name: str, names: list[str], kinds: list[pa.DataType]) -> dict[str, Any]:
    fields = [
        {"name": each, "type": ["null", _avro_type(each, kind)], "default": None}
        for each, kind in zip(names, kinds, strict=True)
    ]
    return {"type": "record", "name": name, "namespace": "streamens", "fields": fields}


def _avro_type(name: str, kind: pa.DataType) -> Any:
    if not pa.types.is_list(kind):
        return _TYPES[kind]
    item = pa.schema(kind.value_type.fields)
    return {"type": "array", "items": _record(name.capitalize(), item.names, item.types)}
