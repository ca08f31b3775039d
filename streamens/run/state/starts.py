"""The models that a group can start from: those that a history leaves, or those of a checkpoint."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from streamens.config.schema import Config
from streamens.decisions.blocked import AS_USUAL
from streamens.errors import CheckpointError, ConfigError, InputError, suggest
from streamens.evaluation.summary import Summary
from streamens.run.checkpoints import stored_key
from streamens.run.inputs import open_source
from streamens.run.kafka.labels import EVENT_FIELD
from streamens.run.loop import Loop
from streamens.run.partitions.engines import Partitioned
from streamens.run.position import Position
from streamens.run.sources.label_columns import LabelsFile
from streamens.run.sources.labels_file import WithEventField, WithLabels
from streamens.run.state import origin
from streamens.state.components import Component, Snapshot, restore, restoring
from streamens.state.folder import read_checkpoint


class Start(NamedTuple):
    place: str  # for a refusal to name
    engines: list[Snapshot]  # by partition
    rows: int  # that came before
    origins: Sequence[origin.PartitionOrigin] = ()
    summary: Summary | None = None  # of a history


class History:
    """Opened and checked at once, and replayed when the partitions are known."""

    def __init__(
        self,
        names: list[str],
        labels: LabelsFile | None,
        config: Config,
        show: Callable[[int, float | None], None],
    ) -> None:
        self._place, self._show = ", ".join(names), show
        self._source, self._config = open_source(names, config)
        if labels is not None:
            self._source = joined = WithLabels(self._source, labels, self._config, names)
            self._config = joined.config
        elif config.event == EVENT_FIELD:
            self._source = WithEventField(self._source, EVENT_FIELD)
        Loop(self._config, self._source)

    def start(self, key: str | None, partitions: int) -> Start:
        config, fields = self._config, self._source.fields
        if key is not None and fields is not None and key not in fields:
            raise ConfigError(f"kafka.key: no field {key!r} in {self._place}. {suggest(key, fields)}")
        if isinstance(self._source, WithLabels):
            self._source.key = key
        replay = Loop(config, self._source, None if key is None else Partitioned(config, key, partitions))
        for engine in replay.engines():
            engine.take_blocks_as(AS_USUAL)
        summary = replay.run([lambda _: self._show(replay.rows, replay.progress)])
        if not summary.records:
            first = "".join(f": {each.place}: {each.cause}" for each in summary.rejections[:1])
            raise InputError(f"{self._place} has no record to learn from{first}")
        return Start(self._place, [each.snapshot() for each in replay.engines()], replay.rows, (), summary)


class Saved:
    def __init__(self, path: Path) -> None:
        self._place, self._checkpoint = str(path), read_checkpoint(path)

    def start(self, key: str | None, partitions: int) -> Start:
        checkpoint, position, where = self._checkpoint, Position(), origin.Origin()
        with restoring(self._place, "cannot start from it"):
            if (held := len(checkpoint.engines)) != partitions:
                raise CheckpointError(f"its number of partitions is {held}, and the input's is {partitions}")
            if (stored := stored_key(checkpoint)) != key:
                raise CheckpointError(f"its partitions are keyed by {stored!r}, and the input by {key!r}")
            optional: dict[str, Component] = {"position": position, origin.COMPONENT: where}
            restore({name: optional[name] for name in optional.keys() & checkpoint.run}, checkpoint.run)
        return Start(self._place, checkpoint.engines, position.rows, where.partitions)
