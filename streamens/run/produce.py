"""Feeding a topic from Prometheus without end, for a fleet that has outgrown one `watch`."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from streamens.config.schema import Config
from streamens.errors import CheckpointError
from streamens.run.kafka.produce import Sent
from streamens.run.kafka.produce_progress import Progress
from streamens.run.prometheus.source import PrometheusSource
from streamens.run.sources.source import Source, Wrapper
from streamens.state.components import restore, restoring, snapshot_of
from streamens.state.envelope import pack
from streamens.state.folder import CheckpointFolder
from streamens.state.state import State
from streamens_connectors.batch import Batch

COMPONENT = "feed"


class _Readings(Wrapper):
    """Each pass over it gives one reading of the server, which ends with an empty batch."""

    def __init__(self, source: PrometheusSource) -> None:
        super().__init__(source)
        self._batches = iter(source)

    def __iter__(self) -> Iterator[Batch]:
        for batch in self._batches:
            if not len(batch.rows):
                return
            yield batch

    def state(self) -> State:
        return {"position": self._source.position}

    def restore(self, state: State) -> None:
        self.seek(state["position"])


def feed(
    config: Config,
    path: Path,
    send: Callable[[Source], Sent],
    progress: Progress,
    stopped: Callable[[], bool],
) -> int:
    """The place is saved once `send` has had a reading taken. `progress` covers a crash before that."""
    sent = 0
    with closing(CheckpointFolder(path)) as folder, closing(PrometheusSource(config, follow=True)) as source:
        readings = _Readings(source)
        if checkpoint := folder.read():
            with restoring(str(folder.path)):
                if COMPONENT not in checkpoint.run:
                    raise CheckpointError("it was not written by `streamens produce`")
                restore({COMPONENT: readings}, checkpoint.run)
        while not stopped():
            sent += send(readings).messages
            if not stopped():
                folder.write(pack([], snapshot_of({COMPONENT: readings}), config))
                progress.finish()
    return sent
