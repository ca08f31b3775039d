"""The messages that the daemon writes: results and their copies, incidents and dead letters."""

from base64 import b64encode
from collections import defaultdict

import msgspec
import numpy as np
import pyarrow as pa

from streamens.run.delivery.events import Event, key_of
from streamens.run.kafka.codecs import ResultFormat
from streamens.run.kafka.incidents_topic import STANDING, message_of
from streamens.run.kafka.offset_metadata import Position
from streamens.run.kafka.scorer import Scored
from streamens.run.kafka.steps import Steps
from streamens.run.sharing.wire import packed
from streamens_connectors.kafka.interface import Messages, TopicPartition

# A message over the brokers' default limit of 1 MiB would fail its transaction again and again.
MOST_KEY_BYTES = 64 << 10
MOST_RESULT_BYTES = 900 << 10
MOST_QUOTED_BYTES = 64 << 10  # of a dead letter's value and cause; JSON may make each byte six
MOST_SHORTENED_CHARACTERS = 1000


class Outbox:
    """One partition's messages for one transaction, by the key that names their topic."""

    def __init__(self) -> None:
        self.keys: dict[str, list[bytes | None]] = defaultdict(list)
        self.values: dict[str, list[bytes]] = defaultdict(list)

    def count(self, topic: str) -> int:
        return len(self.values.get(topic, ()))

    def add(self, scored: Scored, source: TopicPartition, results: ResultFormat) -> None:
        for index, cause in scored.rejections:
            self._add_dead_letter(scored.messages, index, cause, source, results)
        if len(scored.sources):
            self._add_results(scored, source, results)
        for incident in scored.outcome.incidents:
            if whole := self.add_incident(message_of(incident, source.partition)):
                cause = f"the event of the incident {incident.id} is too large to send, and was shortened"
                self._add_dead_letter(scored.messages, -1, cause, source, results, whole)

    def add_incident(self, event: Event) -> bytes | None:
        """Gives back one that is too large. A short form goes instead, or its incident might never close."""
        whole = value = msgspec.json.encode(event)
        if len(whole) > MOST_RESULT_BYTES:
            cut = {
                name: event[name][:MOST_SHORTENED_CHARACTERS]
                for name in ("key", "reasons", "summary")
                if event.get(name)
            }
            value = msgspec.json.encode(
                event | cut | {"peak_record": {}, "fields": [], "labels": {}, "series": [], STANDING: None}
            )
        self.keys["incidents"].append(key_of(event))
        self.values["incidents"].append(value)
        return None if value is whole else whole

    def add_examples(self, partition: int, examples: pa.Table) -> None:
        """Of very wide records, as many as fit one message."""
        while len(value := packed(examples)) > MOST_RESULT_BYTES and len(examples):
            examples = examples.take(np.arange(0, len(examples) - 1, 2))
        if len(examples):
            self.keys["examples"].append(b"%d" % partition)
            self.values["examples"].append(value)

    def add_steps(self, partition: int, steps: Steps, end: Position) -> None:
        """The offset metadata is about to forget these, and without them the run could not be repeated."""
        self.keys["examples"].append(b"steps:%d" % partition)
        self.values["examples"].append(
            msgspec.json.encode({"from": steps.origin, "steps": steps.taken, "to": end})
        )

    def _add_results(self, scored: Scored, source: TopicPartition, results: ResultFormat) -> None:
        messages, sources = scored.messages, scored.sources
        table = scored.outcome.table.append_column("partition", pa.repeat(source.partition, len(sources)))
        values = results.encode(table.append_column("offset", pa.array(np.array(messages.offsets)[sources])))
        keys = messages.keys
        if len(sources) < len(keys):
            keys = [keys[index] for index in sources.tolist()]
        if oversized := _oversized(keys, values):
            for result in sorted(oversized):
                cause = "scored, but the key or the result is too large to send"
                self._add_dead_letter(messages, sources[result], cause, source, results)
        copies = {"alerts": scored.alerts, "label_requests": scored.label_requests, "reviews": scored.reviews}
        for topic, chosen in copies.items():
            for result in chosen:
                if result not in oversized:
                    self.keys[topic].append(keys[result])
                    self.values[topic].append(values[result])
        if oversized:
            keys = [key for result, key in enumerate(keys) if result not in oversized]
            values = [value for result, value in enumerate(values) if result not in oversized]
        self.keys["output"] += keys
        self.values["output"] += values

    def _add_dead_letter(
        self,
        messages: Messages,
        index: int,
        cause: str,
        source: TopicPartition,
        results: ResultFormat,
        quoted: bytes | None = None,
    ) -> None:
        key, value = messages.keys[index], quoted or messages.values[index] or b""
        letter = {
            "topic": source.topic,
            "partition": source.partition,
            "offset": messages.offsets[index],
            "cause": cause[:MOST_QUOTED_BYTES],
        }
        if results.quotes:
            letter["value"] = value[:MOST_QUOTED_BYTES].decode(errors="replace")
        if results.quotes and results.quotes_bytes and quoted is None:
            letter["value_base64"] = b64encode(value[:MOST_QUOTED_BYTES]).decode()
        self.keys["dead_letters"].append(key[:MOST_KEY_BYTES] if key and results.quotes else None)
        self.values["dead_letters"].append(msgspec.json.encode(letter))


def _oversized(keys: list[bytes | None], values: list[bytes]) -> set[int]:
    longest_key = max(map(len, filter(None, keys)), default=0)
    if longest_key <= MOST_KEY_BYTES and max(map(len, values)) <= MOST_RESULT_BYTES:
        return set()
    return {
        result
        for result, (key, value) in enumerate(zip(keys, values, strict=True))
        if len(key or b"") > MOST_KEY_BYTES or len(value) > MOST_RESULT_BYTES
    }
