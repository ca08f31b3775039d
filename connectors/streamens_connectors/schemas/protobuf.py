"""Protobuf, by classes made from the registry's descriptors."""

from base64 import b64decode
from collections.abc import Container, Mapping
from contextlib import suppress
from datetime import date
from functools import cache, partial
from typing import Any

# Loads the well-known types, which schemas import without a reference.
import confluent_kafka.schema_registry.protobuf  # noqa: F401
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import Error, Message

from streamens.errors import InputError
from streamens_connectors.limits import MAX_DEPTH
from streamens_connectors.schemas import connect
from streamens_connectors.schemas.layout import Described, Kind, Layout, kinds_of, to_json

_KINDS: dict[int, Kind] = {
    FieldDescriptor.CPPTYPE_DOUBLE: "number",
    FieldDescriptor.CPPTYPE_FLOAT: "number",
    FieldDescriptor.CPPTYPE_ENUM: "category",
    FieldDescriptor.CPPTYPE_STRING: "string",
}
_LONGS = (FieldDescriptor.CPPTYPE_INT64, FieldDescriptor.CPPTYPE_UINT64)  # which JSON has as text
_FAILURES = (Error, json_format.Error, TypeError, ValueError, RecursionError)
# Messages that stand for one value, as Kafka Connect's converter writes them. Debezium's is a nested type.
_DATE, _DECIMAL, _VARIABLE_DECIMAL = "google.type.Date", "confluent.type.Decimal", "VariableScaleDecimal"
_VALUE_FILES = ("google/type/date.proto", "confluent/type/decimal.proto")
_MAIN = "(the message's schema)"


class ProtobufSchema:
    """The texts are file descriptors in base64, and `references` has them by the name that is imported."""

    def __init__(self, text: str, references: Mapping[str, str]) -> None:
        self._pool, self._texts = descriptor_pool.DescriptorPool(), {**references, _MAIN: text}
        self._added: set[str] = set()
        self._has_defaults = self._has_values = False
        self._layouts: dict[tuple[int, ...], Layout] = {}
        try:
            self._file = self._add(_MAIN)
        except (Error, KeyError, TypeError, ValueError) as error:
            raise InputError(f"not a Protobuf descriptor: {error}") from None

    def _add(self, name: str) -> Any:
        self._added.add(name)
        try:  # ours first: the well-known types import one another, and must be of one release
            known = descriptor_pool.Default().FindFileByName(name) if _is_well_known(name) else None
        except KeyError:
            known = None
        file = FileDescriptorProto.FromString(known.serialized_pb if known else b64decode(self._texts[name]))
        file.name = name
        self._has_defaults |= not known and file.syntax != "proto3"
        self._has_values |= name in _VALUE_FILES or _VARIABLE_DECIMAL.encode() in file.SerializeToString()
        for imported in file.dependency:
            if imported not in self._added:
                self._add(imported)
        self._pool.Add(file)
        return file

    def select(self, body: bytes) -> tuple[Layout, bytes]:
        """The message type that the body begins by naming, and the rest of the body."""
        count, at = _varint(body, 0)
        if not 0 <= count <= MAX_DEPTH:
            raise InputError("not Protobuf of this schema: its message indexes are damaged")
        indexes = []
        for _ in range(count):
            index, at = _varint(body, at)
            indexes.append(index)
        if (path := tuple(indexes) or (0,)) not in self._layouts:
            self._layouts[path] = self._layout(path)
        return self._layouts[path], body[at:]

    def _layout(self, path: tuple[int, ...]) -> Layout:
        names, types = [self._file.package], self._file.message_type
        for index in path:
            if not 0 <= index < len(types):
                raise InputError(f"not Protobuf of this schema: it has no message type at {list(path)}")
            names.append(types[index].name)
            types = types[index].nested_type
        descriptor = self._pool.FindMessageTypeByName(".".join(filter(None, names)))
        as_json = partial(self._as_json, message_factory.GetMessageClass(descriptor))
        fill = partial(_fill_defaults, descriptor, "") if self._has_defaults else None
        return Layout(as_json, kinds_of(descriptor, _describe), cache(partial(_unset_as, descriptor)), fill)

    def _as_json(self, message_class: Any, body: bytes) -> bytes:
        try:
            message = message_class.FromString(body)
            with suppress(*_FAILURES):
                return to_json(self._as_dict(message))
            self._clear_unreadable(message)
            return to_json(self._as_dict(message))
        except _FAILURES as error:
            raise InputError(f"not Protobuf of this schema: {error}") from None

    def _as_dict(self, message: Any) -> Any:
        record = json_format.MessageToDict(
            message,
            always_print_fields_with_no_presence=True,  # a zero is not sent, and is no missing value
            preserving_proto_field_name=True,
            descriptor_pool=self._pool,
        )
        return _with_values(message.DESCRIPTOR, record) if self._has_values else record

    def _clear_unreadable(self, message: Any) -> None:
        """Such as an `Any` of an unknown type, or a `Timestamp` past the year 9999."""
        for field, value in message.ListFields():
            if field.message_type is None or field.is_extension:
                continue
            is_map = field.message_type.GetOptions().map_entry
            for each in [*value.values()] if is_map else [*value] if field.is_repeated else [value]:
                if not isinstance(each, Message):
                    continue
                if each.DESCRIPTOR.file.package != "google.protobuf":
                    self._clear_unreadable(each)
                    continue
                try:
                    self._as_dict(each)
                except _FAILURES:
                    message.ClearField(field.name)


def _value_kind(message: Any) -> Kind | None:
    if message.full_name == _DECIMAL or message.name == _VARIABLE_DECIMAL:
        return "number"
    return "time" if message.full_name == _DATE else None


def _with_values(message: Any, given: Any) -> Any:
    """A message as JSON has it, or a list of them, with each decimal and date as one value."""
    if isinstance(given, list):
        return [_with_values(message, each) for each in given]
    if message is None or not isinstance(given, dict) or message.file.package == "google.protobuf":
        return given
    if kind := _value_kind(message):
        if kind == "number":
            return connect.converted(connect.VARIABLE_DECIMAL, {"scale": 0} | given)
        with suppress(ValueError):  # such as a birthday with no year
            return date(**given)
        return None
    fields = message.fields_by_name
    if message.GetOptions().map_entry:
        return {key: _with_values(fields["value"].message_type, each) for key, each in given.items()}
    return {
        name: _with_values(fields[name].message_type, each) if name in fields else each
        for name, each in given.items()
    }


def _fill_defaults(message: Any, prefix: str, record: dict[str, Any], spared: Container[str]) -> None:
    for field in message.fields:
        path = prefix + field.name
        if field.message_type and isinstance(record.get(field.name), dict) and not field.is_repeated:
            _fill_defaults(field.message_type, f"{path}.", record[field.name], spared)
        elif field.has_default_value and not field.containing_oneof and path not in spared:
            default = field.default_value
            if field.enum_type:
                default = field.enum_type.values_by_number[default].name
            record.setdefault(field.name, str(default) if field.cpp_type in _LONGS else default)


def _unset_as(message: Any, path: str) -> Any:
    """As JSON has it."""
    name, _, rest = path.partition(".")
    field = message.fields_by_name.get(name)
    if field is None or field.is_repeated:
        return None
    if field.message_type:
        return _unset_as(field.message_type, rest)
    if rest or field.has_presence:
        return None
    if field.enum_type:
        return field.enum_type.values[0].name
    return "0" if field.cpp_type in _LONGS else field.default_value


def _is_well_known(name: str) -> bool:
    return name.startswith(("google/", "confluent/"))


def _describe(node: Any) -> Described[Any]:
    if isinstance(node, FieldDescriptor):
        if node.is_repeated:
            return None
        return _describe(node.message_type) if node.message_type else _KINDS.get(node.cpp_type)
    if node.file.name == "google/protobuf/wrappers.proto":
        return _describe(node.fields[0])
    if node.file.package == "google.protobuf":  # each has a JSON form of its own
        return "time" if node.name == "Timestamp" else None
    return _value_kind(node) or {field.name: field for field in node.fields}


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """A zigzag varint, and where it ends."""
    value = 0
    for place, byte in enumerate(data[start : start + 5]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return (value >> 1) ^ -(value & 1), start + place + 1
    raise InputError("not Protobuf of this schema: its message indexes are damaged")
