"""The field by which a checkpoint's partitions share out the records."""

from streamens.config.kafka import KafkaSettings
from streamens.errors import CheckpointError, ConfigError
from streamens.run import resume
from streamens.state.components import read, restore
from streamens.state.envelope import Checkpoint
from streamens.state.state import State

COMPONENT = "routing"


class Routing:
    def __init__(self, key: str | None = None) -> None:
        self.key = key

    def state(self) -> State:
        return {"key": self.key}

    def restore(self, state: State) -> None:
        self.key = state["key"]


def stored_key(checkpoint: Checkpoint) -> str | None:
    """None if there is one partition, which takes every record."""
    if len(checkpoint.engines) == 1:
        return None
    routing = Routing()
    if COMPONENT in checkpoint.run:
        restore({COMPONENT: routing}, checkpoint.run)
    elif resume.COMPONENT in checkpoint.run:
        routing.key = read(checkpoint.run, resume.COMPONENT, resume.Resumer)["fixed"]["--key"]
    if not (checkpoint.engines and isinstance(routing.key, str)):
        raise CheckpointError(f"it holds {len(checkpoint.engines)} partitions, and no key to choose one by")
    return routing.key


def configured_key(settings: KafkaSettings, partitions: int) -> str | None:
    """Never guessed: under the wrong key, every record would quietly meet another partition's past."""
    if partitions > 1 and settings.key is None:
        raise ConfigError(
            f"{settings.input} has {partitions} partitions, so set kafka.key to the field that its "
            "messages are keyed by"
        )
    return settings.key if partitions > 1 else None
