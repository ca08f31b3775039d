"""Where in Kafka an exported checkpoint stands, so that another group can go on from there."""

import msgspec

from streamens.run.kafka.offset_metadata import Position
from streamens.state.state import State

COMPONENT = "origin"


class PartitionOrigin(msgspec.Struct, frozen=True):
    topic_ids: dict[str, str]
    position: Position


class Origin:
    def __init__(self) -> None:
        self.partitions: list[PartitionOrigin] = []

    def state(self) -> State:
        return {"partitions": msgspec.to_builtins(self.partitions)}

    def restore(self, state: State) -> None:
        self.partitions = msgspec.convert(state["partitions"], list[PartitionOrigin])
