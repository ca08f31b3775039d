"""From a group's state topic to a checkpoint."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from streamens.config.schema import Config
from streamens.errors import CheckpointError
from streamens.run.kafka.connection import connection_for, first_contact, kafka_settings
from streamens.run.kafka.key_sample import KeySample
from streamens.run.kafka.labels import with_label_events
from streamens.run.kafka.offset_metadata import OffsetMetadata
from streamens.run.kafka.range_reader import RangeReader, finished
from streamens.run.kafka.rebuild import Rebuild
from streamens.run.kafka.state_topic import last_metadata
from streamens.run.kafka.topics import Topics
from streamens.run.kept import Kept
from streamens.run.partitions import router
from streamens.run.partitions.routing import Routing
from streamens.run.position import Position
from streamens.run.state import origin
from streamens.state.components import Snapshot, snapshot_of
from streamens.state.envelope import pack_apart
from streamens.state.folder import CheckpointFolder, read_checkpoint
from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.interface import FatalError


class Exported(NamedTuple):
    partitions: int
    records: int


def export(config: Config, folder: Path) -> Exported:
    """Each partition as of its last commit. It joins no group, so the workers may go on."""
    settings, config = kafka_settings(config), with_label_events(config)
    with first_contact(settings) as admin:
        topics = Topics(settings, admin, only_reads=True)
    if cause := topics.why_unreadable():
        raise FatalError(cause)
    key, connection = router.configured_key(settings, topics.partitions), connection_for(settings)
    engines, records, where, position = [], 0, origin.Origin(), Position()
    with (
        closing(CheckpointFolder(folder)) as checkpoints,
        closing(open_client(settings.client, connection).reader()) as reader,
    ):
        if checkpoints.path.exists() and origin.COMPONENT not in read_checkpoint(folder, keep=None).run:
            raise CheckpointError(f"{checkpoints.path}: it is not an earlier export. Name another folder.")
        range_reader = RangeReader(reader, 2 * connection.timeout)
        for number in range(topics.partitions):
            state = topics.locate("state", number)
            if (metadata := finished(last_metadata(range_reader, state))) is None:
                raise FatalError(f"{state}: no worker has written its models yet")
            snapshot, scored = _taken(Rebuild(config, topics, range_reader, number), metadata)
            engines.append(snapshot)
            records += scored
            where.partitions.append(origin.PartitionOrigin(metadata.topic_ids, metadata.position))
            position.rows += metadata.position.row
        routing = router.Router(config, key, topics.partitions)
        if key is not None:
            routing.routing = _routing(config, topics, range_reader, where)
        run = snapshot_of({origin.COMPONENT: where, router.COMPONENT: routing, "position": position})
        Kept(folder).make_way_for(engines)
        checkpoints.write(pack_apart(engines, run, config))
    return Exported(len(engines), records)


def _routing(config: Config, topics: Topics, reader: RangeReader, where: origin.Origin) -> Routing | None:
    """None if it cannot be told, as when all that the models learnt from has left the topic."""
    sample = KeySample(config, topics.partitions)
    sample.read_latest(topics, reader)
    has_read = any(each.position.offset for each in where.partitions)
    return None if has_read and not sample.keys_seen else sample.best()


def _taken(rebuild: Rebuild, metadata: OffsetMetadata) -> tuple[Snapshot, int]:
    """And its count of records. The engine is let go, so only one partition's ids are ever in memory."""
    engine = finished(rebuild.run(metadata)).engine
    return engine.snapshot(), engine.status().records
