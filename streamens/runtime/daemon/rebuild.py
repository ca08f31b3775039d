"""From a bookmark to the models as they stood there: load the snapshot, and do again all done since."""

from collections.abc import Iterator

from streamens.config.schema import Config
from streamens.runtime.checkpoint import CheckpointError
from streamens.runtime.daemon import logs
from streamens.runtime.daemon.bookmark import Bookmark
from streamens.runtime.daemon.history import History, Sliced
from streamens.runtime.daemon.scorer import Scorer
from streamens.runtime.daemon.state_topic import read_snapshot
from streamens.runtime.daemon.topics import Topics
from streamens_connectors.kafka.interface import Messages, no_messages

HOW_TO_START_AGAIN = (
    "To start with new models instead, stop the workers, reset the group's offsets to where they are "
    "(kafka-consumer-groups.sh --reset-offsets --to-current), and run once with "
    'kafka.orphaned_state = "discard".'
)


class Rebuild:
    """Sends nothing: the results of what it scores were committed before."""

    def __init__(self, config: Config, topics: Topics, history: History, number: int) -> None:
        self._topics = topics
        self._history = history
        self._number = number
        self._config = config
        self.replayed = 0
        self.missing = 0

    def run(self, bookmark: Bookmark) -> Sliced[Scorer]:
        scorer = yield from self._load(bookmark)
        labels = yield from self._read_labels(bookmark)
        row = bookmark.snapshot.position.row
        reading = self._read_input(bookmark)
        unscored = no_messages(bookmark.snapshot.position.offset)
        for offset, label_offset in _step_ends(bookmark):
            while True:
                due, unscored = unscored.split(offset)
                if due.offsets:
                    scorer.score(due, row)
                    row += len(due.offsets)
                yield
                if unscored.end >= offset:
                    break
                unscored = next(reading, no_messages(bookmark.position.offset))
            due, labels = labels.split(label_offset)
            if due.offsets:
                scorer.learn(due)
                self.replayed += len(due.offsets)
        next(reading, None)  # lets it release the partition

        self.replayed += row - bookmark.snapshot.position.row
        self.missing += bookmark.position.row - row
        if self.missing:
            cause = "Kafka no longer has these messages, so the models go on without having learnt from them"
            logs.warn("replay_incomplete", partition=self._number, missing=self.missing, cause=cause)
        return scorer

    def _load(self, bookmark: Bookmark) -> Sliced[Scorer]:
        scorer, place = Scorer(self._config), self._topics.place("state", self._number)
        try:
            if not self._is_same_topic("state", bookmark):
                raise CheckpointError(f"{place}: the topic is new, so the snapshot is gone")
            scorer.unpack((yield from read_snapshot(self._history, place, bookmark.snapshot)), str(place))
        except CheckpointError as error:
            raise CheckpointError(f"{str(error).rstrip('.')}. {HOW_TO_START_AGAIN}") from None
        return scorer

    def _read_labels(self, bookmark: Bookmark) -> Sliced[Messages]:
        start, end = bookmark.snapshot.position.label_offset, bookmark.position.label_offset
        labels = no_messages(start)
        if not self._is_same_topic("labels", bookmark):
            self.missing += end - start
        elif start < end:
            place = self._topics.place("labels", self._number)
            self.missing += max(min(self._history.bounds(place)[0], end) - start, 0)
            for more in self._history.read(place, start, end):
                labels = labels.followed_by(more)
                yield
        return labels

    def _read_input(self, bookmark: Bookmark) -> Iterator[Messages]:
        if self._is_same_topic("input", bookmark):
            place = self._topics.place("input", self._number)
            end = min(bookmark.position.offset, self._history.bounds(place)[1])
            yield from self._history.read(place, bookmark.snapshot.position.offset, end)

    def _is_same_topic(self, key: str, bookmark: Bookmark) -> bool:
        return self._topics.ids.get(key) == bookmark.topic_ids.get(key)


def _step_ends(bookmark: Bookmark) -> Iterator[tuple[int, int]]:
    """The offsets of the input and of the labels after each step."""
    offset, label_offset = bookmark.snapshot.position.offset, bookmark.snapshot.position.label_offset
    for more_input, more_labels in bookmark.label_steps:
        offset, label_offset = offset + more_input, label_offset + more_labels
        yield offset, label_offset
    yield bookmark.position.offset, label_offset
