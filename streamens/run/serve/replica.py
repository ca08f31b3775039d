"""A copy of one partition's models, which takes each step that the daemon has committed."""

import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from streamens.config.schema import Config
from streamens.errors import CheckpointError
from streamens.run.kafka.key_sample import KeySample
from streamens.run.kafka.offset_metadata import OffsetMetadata, SnapshotPointer, read_metadata
from streamens.run.kafka.range_reader import RangeReader, Sliced
from streamens.run.kafka.rebuild import Rebuild
from streamens.run.kafka.scorer import Scorer
from streamens.run.kafka.state_topic import METADATA_KEY
from streamens.run.kafka.topics import POINTED_INTO, Topics
from streamens.run.serve.models import Served
from streamens.run.sharing.incoming import Incoming
from streamens_connectors.kafka.interface import Messages, TopicPartition, no_messages

MOST_COMMITS = 2000  # about 100 s of a busy daemon; any further behind, its snapshot is the quicker way
MOST_HELD = 50_000  # messages read ahead of a daemon that has stopped
SLICE_MESSAGES = 256  # a request may have to wait for so many
FIELDS_SECONDS = 5  # between looks at the fields' kinds


class Commit(NamedTuple):
    metadata: OffsetMetadata
    time: float


class Replica:
    """Every commit leaves its offset metadata in the state topic, and that says how far its step read."""

    def __init__(
        self,
        config: Config,
        topics: Topics,
        range_reader: RangeReader,
        incoming: Incoming | None,
        keys: KeySample,
        number: int,
    ) -> None:
        """`incoming` serves all the replicas, and partition 0's feeds it."""
        self._incoming = incoming
        self._config, self._topics, self._range_reader, self.number = config, topics, range_reader, number
        self._state = topics.locate("state", number)
        self._state_offset, self._state_end = range_reader.bounds(self._state)
        self._commits: deque[Commit] = deque()  # still to be taken
        self._is_broken = True  # no steps lead from the models to those commits
        self._taken: OffsetMetadata | None = None
        self._models: tuple[Scorer, Served] | None = None
        self._held: dict[str, Messages] = {}  # by the key that names the topic
        self._unloadable: SnapshotPointer | None = None
        self._fields_at = 0.0
        self._keys = keys

    @property
    def must_load(self) -> bool:
        if not (self._is_broken and self._commits) or self._state_offset < self._state_end:
            return False
        return self._commits[-1].metadata.snapshot != self._unloadable

    def current_at(self, polled_at: float) -> float | None:
        """When these models were last the daemon's, if that is known."""
        if self._is_broken:
            return None
        return self._commits[0].time if self._commits else polled_at

    def wanted(self) -> dict[TopicPartition, int]:
        """What to read, and from where."""
        wanted = {self._state: self._state_offset}
        for key, held in self._held.items():
            if len(held.offsets) < MOST_HELD or (self._commits and held.end < _ends(self._commits[0])[key]):
                wanted[self._topics.locate(key, self.number)] = held.end
        if self._incoming and not self.number:
            wanted[self._topics.locate("examples", 0)] = self._incoming.end
        return wanted

    def receive(self, arrived: dict[TopicPartition, Messages]) -> None:
        for key, held in self._held.items():
            if messages := arrived.get(self._topics.locate(key, self.number)):
                self._held[key] = held.followed_by(messages)
        if (
            self._incoming
            and not self.number
            and (messages := arrived.get(self._topics.locate("examples", 0)))
        ):
            self._incoming.add(messages)
        if messages := arrived.get(self._state):
            self._state_offset = messages.end
            for name, value, timestamp in zip(
                messages.keys, messages.values, messages.timestamps, strict=True
            ):
                if name == METADATA_KEY and value and (metadata := read_metadata(value, self._state)):
                    self._note(Commit(metadata, timestamp / 1000))

    def _note(self, commit: Commit) -> None:
        last = self._commits[-1].metadata if self._commits else self._taken
        follows = last and last.serial is not None and commit.metadata.serial == last.serial + 1
        if self._is_broken or not follows or len(self._commits) >= MOST_COMMITS:
            self._commits.clear()
            self._is_broken, self._held = True, {}
        self._commits.append(commit)

    def load(self) -> Sliced[Served]:
        """As a worker would. After a CheckpointError, it waits for the next snapshot."""
        commit = self._commits[-1]
        metadata, self._unloadable = commit.metadata, commit.metadata.snapshot
        if not all(self._topics.is_same(key, metadata.topic_ids) for key in POINTED_INTO):
            raise CheckpointError(
                f"{self._state}: the daemon last read other topics than kafka.input, kafka.labels and "
                "labels.share lead to now"
            )
        scorer = yield from Rebuild(self._config, self._topics, self._range_reader, self.number).run(metadata)
        for key in self._topics.names.keys() & _ends(commit):
            first, _ = self._range_reader.bounds(self._topics.locate(key, self.number))
            self._held[key] = no_messages(max(first, _ends(commit)[key]))
        self._models = scorer, Served(scorer.engine, is_replica=True)
        self._commits.clear()
        self._taken, self._is_broken, self._unloadable = metadata, False, None
        return self._models[1]

    def advance(self) -> None:
        """Take the commits whose messages have come."""
        while self._models and self._taken and not self._is_broken and (count := self._ready(self._taken)):
            ends, metadata = _ends(self._commits[count - 1]), self._commits[count - 1].metadata
            due = {}
            for key, held in self._held.items():
                due[key], self._held[key] = held.split(ends[key])
            span = self._taken.position.example_offset, metadata.position.example_offset
            is_whole = self._taken.position.row + len(due["input"].offsets) == metadata.position.row
            if not is_whole or (span[0] != span[1] and not (self._incoming and self._incoming.covers(*span))):
                self._is_broken, self._held = True, {}  # some of what the daemon read is no longer at hand
                return
            self._step(*self._models, due, self._taken.position.row)
            if self._incoming and (examples := self._incoming.between(*span, self.number)):
                with self._models[1].lock:
                    self._models[0].engine.learn_shared(examples)
            for _ in range(count):
                self._taken = self._commits.popleft().metadata

    def _ready(self, taken: OffsetMetadata) -> int:
        """How many commits can be taken as one step: labels and examples must keep their places."""
        count = 0
        for commit in self._commits:
            if any(held.end < _ends(commit)[key] for key, held in self._held.items()):
                break
            now, then = commit.metadata.position, taken.position
            if self._incoming and self._incoming.end < now.example_offset:
                break
            count += 1
            if (now.label_offset, now.example_offset) != (then.label_offset, then.example_offset):
                break
        return count

    def _step(self, scorer: Scorer, served: Served, due: dict[str, Messages], row: int) -> None:
        for messages in _slices(due["input"]):
            with served.stepping():
                scorer.score(messages, row)
            row += len(messages.offsets)
            self._keys.note(messages, self.number)
        for messages in _slices(due.get("labels", no_messages(0))):
            with served.stepping():
                scorer.learn(messages)
        if time.monotonic() >= self._fields_at:
            with served.lock:
                served.note_fields(scorer.engine.status())
            self._fields_at = time.monotonic() + FIELDS_SECONDS


def _ends(commit: Commit) -> dict[str, int]:
    return {"input": commit.metadata.position.offset, "labels": commit.metadata.position.label_offset}


def _slices(messages: Messages) -> Iterator[Messages]:
    while messages.offsets:
        head, messages = messages.split(messages.offsets[:SLICE_MESSAGES][-1] + 1)
        yield head
        time.sleep(0)  # so that a request which waits for the lock can take it
