"""The labels topic: what its messages mean, and when they are learnt."""

from msgspec.structs import replace

from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens_connectors.kafka.interface import Messages, no_messages

EVENT_FIELD = "(kafka.labels)"  # marks the topic's events, where the configuration names no field for that
# With this many held, the topic is not read until the input catches up.
MOST_HELD = 50_000


def with_label_events(config: Config) -> Config:
    """The configuration that the pipeline needs in order to join a labels topic."""
    if config.kafka is None or config.kafka.labels is None:
        return config
    if config.id is None:
        raise ConfigError("kafka.labels: labels are joined to records by id, so name the id field with `id`")
    if config.label is None and config.anomaly.feedback is None:
        raise ConfigError("kafka.labels: name the field to learn from, with `label` or `anomaly.feedback`")
    return replace(config, event=config.event or EVENT_FIELD)


class HeldLabels:
    """Labels that have been read but not learnt.

    Working through a backlog, the labels topic would race ahead of the input, and overflow the room for
    early labels. So a label waits until the input reaches its timestamp, or has nothing more to give.
    """

    def __init__(self, offset: int) -> None:
        self._held = no_messages(offset)
        self._input_timestamp = -1

    @property
    def end(self) -> int:
        return self._held.end

    @property
    def is_full(self) -> bool:
        return len(self._held.offsets) >= MOST_HELD

    def add(self, messages: Messages) -> None:
        self._held = self._held.followed_by(messages)

    def release(self, records: Messages, caught_up: bool) -> Messages:
        """Those to learn once these records are scored."""
        if records.timestamps:
            self._input_timestamp = records.timestamps[-1]
        held, until = self._held, self._held.end
        if not caught_up:
            stamped = zip(held.offsets, held.timestamps, strict=True)
            until = next(
                (offset for offset, timestamp in stamped if timestamp > self._input_timestamp), until
            )
        due, self._held = held.split(until)
        return due
