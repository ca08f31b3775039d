"""From a topic's messages to batches. Each is first made plain JSON, so every format means the same."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np

from streamens.errors import InputError
from streamens_connectors.batch import Batch, Rejection, with_kinds
from streamens_connectors.limits import MAX_FIELDS, MAX_RECORD_BYTES, TOO_LARGE
from streamens_connectors.messages import decode_in_parts
from streamens_connectors.records import flat_record
from streamens_connectors.schemas import connect
from streamens_connectors.schemas.layout import Kind, Layout, to_json

if TYPE_CHECKING:
    from streamens_connectors.schemas.registry import Registry, Selector

# Confluent's wire format: a zero, the schema's id in four bytes, and the body.
MAGIC, BODY_AT = b"\0", 5
NO_REGISTRY = "not JSON. It begins as a schema registry's messages do: if it is one, set kafka.registry.url"
_NO_VALUE = re.compile("UNSPECIFIED$|UNKNOWN$")  # how an enum's zero is named, by Protobuf's style guide
_CONNECT_TYPES = re.compile(rb'(Date|Decimal)"')
_PARTS = msgspec.json.Decoder(dict[str, msgspec.Raw] | None)


def frame(schema_id: int) -> bytes:
    return MAGIC + schema_id.to_bytes(BODY_AT - 1)


class Decoded(NamedTuple):
    batches: Iterator[Batch]
    emptied: int  # envelopes that held no record, which are skipped as tombstones are
    unknown: int  # messages whose schema the registry lacks, for now


class Roles(NamedTuple):
    """What a decoder must know of the fields, and of the topic."""

    id: str | None = None
    event: str | None = None
    label: str | None = None
    feedback: str | None = None
    is_of_labels: bool = False


class Decoder:
    """`envelope` is the dotted path of the record in a message."""

    def __init__(
        self,
        registry: "Registry | None",
        topic: str,
        envelope: str | None,
        spellings: Sequence[str],
        roles: Roles,
    ) -> None:
        self._subject = f"{topic}-value"
        self._registry, self._spellings, self._roles = registry, spellings, roles
        self._path = envelope.split(".") if envelope else []
        self._kinds: dict[str, Kind] = {}  # as the first schema that named each field had it

    def fetch_schemas(self, values: Sequence[bytes | None]) -> dict[bytes, "Selector | None"]:
        """By frame. Raises RetriableError if the registry is needed, and does not answer."""
        if self._registry is None:
            return {}
        starts = {value[:BODY_AT] for value in values if value}
        frames = [start for start in starts if len(start) == BODY_AT and start.startswith(MAGIC)]
        return {start: self._registry.selector(int.from_bytes(start), self._subject) for start in frames}

    def decode(self, values: Sequence[bytes | None], first_row: int) -> Decoded:
        """A tombstone is skipped, but keeps its row."""
        if self._registry is None and not self._path:
            return Decoded(self._batches(values, first_row, {}, {}), 0, 0)
        selectors, seen, unknown = self.fetch_schemas(values), set(), 0
        payloads: list[bytes | None] = []
        causes: dict[int, str] = {}
        kinds_from = {0: self._kinds}
        for index, value in enumerate(values):
            place, layout = "", None
            try:
                if value and len(value) > MAX_RECORD_BYTES:
                    raise InputError(TOO_LARGE)
                if value and (start := value[:BODY_AT]) in selectors:
                    place = f"schema {int.from_bytes(start)}: "
                    if (select := selectors[start]) is None:
                        unknown += 1
                        raise InputError("the registry has no such schema")
                    layout, body = select(value[BODY_AT:])
                    if id(layout) not in seen:
                        seen.add(id(layout))
                        if self._note_kinds(layout.kinds):
                            kinds_from[index] = self._kinds
                    value = self._with_defaults(layout.as_json(body), layout)
                value = self._opened(value) if value and self._path else value
                payloads.append(self._without_unset(value, layout) if value and layout else value)
            except InputError as error:
                causes[first_row + index] = f"{place}{error}"
                payloads.append(b"")  # for the JSON decoder to reject in its turn
        emptied = payloads.count(None) - list(values).count(None)
        return Decoded(self._batches(payloads, first_row, causes, kinds_from), emptied, unknown)

    def _note_kinds(self, kinds: dict[str, Kind]) -> bool:
        prefix = "".join(f"{name}." for name in self._path)
        spelt = {name.casefold(): name for name in self._spellings}
        new: dict[str, Kind] = {}
        for path, kind in kinds.items():
            name = path.removeprefix(prefix)
            name = name if name in self._spellings else spelt.get(name.casefold(), name)
            if (
                path.startswith(prefix)
                and name not in self._kinds
                and len(self._kinds) + len(new) < MAX_FIELDS
            ):
                new[name] = kind
        if new:
            self._kinds = self._kinds | new
        return bool(new)

    def _with_defaults(self, payload: bytes, layout: Layout) -> bytes:
        """A default is never a verdict."""
        if layout.fill_defaults is None:
            return payload
        record, verdicts = msgspec.json.decode(payload), (self._roles.label, self._roles.feedback)
        layout.fill_defaults(record, {".".join([*self._path, name]) for name in verdicts if name})
        return to_json(record)

    def _opened(self, payload: bytes) -> bytes | None:
        for name in self._path:
            try:
                parts = _PARTS.decode(payload)
            except (msgspec.MsgspecError, ValueError, RecursionError) as error:
                cause = NO_REGISTRY if self._lacks_registry(payload) else f"not a JSON envelope: {error}"
                raise InputError(cause) from None
            if parts is None:
                return None
            if name == "after" and name not in parts and "op" in parts:
                return None  # a deleted row, in a format that leaves nulls out
            if name not in parts:
                raise InputError(f"the envelope has no {name!r} (kafka.envelope)")
            if name == "after" and self._roles.id is None and bytes(parts.get("op", b"")) == b'"u"':
                raise InputError("it updates an earlier row, so set `id` to the field that tells which")
            payload = bytes(parts[name])
            try:
                if name == "payload" and _CONNECT_TYPES.search(schema := bytes(parts.get("schema", b""))):
                    payload = to_json(connect.by_own_schema(*map(msgspec.json.decode, (schema, payload))))
                elif name == "after" and "op" in parts and b'"scale"' in payload:
                    payload = to_json(connect.by_shape(msgspec.json.decode(payload)))
            except (msgspec.MsgspecError, ValueError, RecursionError) as error:
                raise InputError(f"not a JSON envelope: {error}") from None
        return None if payload == b"null" else payload

    def _without_unset(self, payload: bytes, layout: Layout) -> bytes:
        """proto3 sends nothing for a zero, so a zero is a verdict only in a message sent to give one."""
        roles = self._roles
        paths = {kind: name for kind, name in (("label", roles.label), ("feedback", roles.feedback)) if name}
        zeros = {kind: layout.unset_as(".".join([*self._path, name])) for kind, name in paths.items()}
        if all(zero is None for zero in zeros.values()):
            return payload
        record = flat_record(msgspec.json.decode(payload))
        unset = [kind for kind, name in paths.items() if record.get(name) in (None, zeros[kind])]
        given = str(record.get(roles.event or "")).lower()
        if roles.is_of_labels and given not in paths and unset == [*paths]:
            given = next((kind for kind in paths if zeros[kind] is not None), given)
        for kind in unset:
            if kind != given or _NO_VALUE.search(str(zeros[kind])):
                record.pop(paths[kind], None)
        return to_json(record)

    def _lacks_registry(self, payload: bytes | None) -> bool:
        return self._registry is None and payload is not None and payload.startswith(MAGIC)

    def _batches(
        self,
        payloads: Sequence[bytes | None],
        first_row: int,
        causes: dict[int, str],
        kinds_from: dict[int, dict[str, Kind]],
    ) -> Iterator[Batch]:
        """Cut where a schema brings new fields, so that no earlier record is read by it."""
        starts = list(kinds_from) or [0]
        for start, stop in zip(starts, [*starts[1:], len(payloads)], strict=True):
            if start == stop and payloads:
                continue
            present = [each for each in payloads[start:stop] if each is not None]
            rows = np.arange(first_row + start, first_row + stop)
            if len(present) < len(rows):
                rows = rows[[each is not None for each in payloads[start:stop]]]
            for table, kept, rejections in decode_in_parts(present, rows, self._spellings):
                for at, (row, cause) in enumerate(rejections):
                    cause = NO_REGISTRY if self._lacks_registry(payloads[row - first_row]) else cause
                    rejections[at] = Rejection(row, causes.get(row, cause))
                yield Batch(with_kinds(table, kinds_from.get(start, {})), kept, rejections)
