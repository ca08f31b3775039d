"""Under sharing, a partition that is added to a running group begins with another's models."""

from collections.abc import Callable

from streamens.config.schema import Config
from streamens.errors import CheckpointError
from streamens.run import logs
from streamens.run.kafka.offset_metadata import OffsetMetadata, read_metadata
from streamens.run.kafka.range_reader import RangeReader, Sliced
from streamens.run.kafka.rebuild import Rebuild
from streamens.run.kafka.scorer import Scorer
from streamens.run.kafka.topics import Topics
from streamens_connectors.kafka.interface import Offset, TopicPartition

Committed = Callable[[TopicPartition], Offset | None]
OWN_STAGES = ("anomaly", "incidents", "clusters")  # their incidents and ids must not appear in two partitions


def transferred(
    config: Config, topics: Topics, range_reader: RangeReader, committed: Committed, number: int
) -> Sliced[tuple[Scorer, int] | None]:
    """The models, and how far they had read the examples. None if the group began with this partition."""
    first = yield from _metadata(topics, committed, 0)
    if not (first and first.began_with and number >= first.began_with):
        return None
    source = number % first.began_with  # if the partitions were multiplied, its keys come from there
    if not (metadata := (yield from _metadata(topics, committed, source))):
        return None
    try:
        theirs = yield from Rebuild(config, topics, range_reader, source).load(metadata)
    except CheckpointError:  # its owner will say why
        return None
    scorer = Scorer(config)
    scorer.engine.restore(
        {name: each for name, each in theirs.engine.snapshot().items() if name not in OWN_STAGES}
    )
    logs.info("models_copied", partition=number, source=source)
    return scorer, metadata.snapshot.position.example_offset if topics.is_same(
        "examples", metadata.topic_ids
    ) else 0


def _metadata(topics: Topics, committed: Committed, number: int) -> Sliced[OffsetMetadata | None]:
    topic_partition = topics.locate("input", number)
    while (offset := committed(topic_partition)) is None:
        yield
    return read_metadata(offset.metadata, topic_partition)
