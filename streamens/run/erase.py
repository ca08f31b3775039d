"""Erasing a person from outside a running pipeline: in a checkpoint, or through a Kafka group's topics."""

from contextlib import closing
from copy import deepcopy
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from streamens.config.schema import Config
from streamens.config.stored import stored_config
from streamens.engine import Engine
from streamens.erasure.events import erasure_of
from streamens.erasure.traces import redact
from streamens.errors import CheckpointError, ConfigError, InputError, suggest
from streamens.evaluation.prequential import Evaluation
from streamens.run.checkpoints import stored_key
from streamens.run.kafka.connection import connection_for, first_contact, kafka_settings
from streamens.run.kafka.labels import with_label_events
from streamens.run.kept import Kept
from streamens.run.partitions.engines import Partitioned
from streamens.run.serve.log import newest_log
from streamens.state.components import Component, restore, restoring, snapshot_of
from streamens.state.envelope import Checkpoint, Packed, pack_apart
from streamens.state.folder import CheckpointFolder, read_checkpoint, write_checkpoint
from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.interface import FatalError, TopicPartition


def erase_in_checkpoint(path: Path, field: str, value: str, config: Config | None) -> int:
    """Gives how many of their records were found. With no `config`, it goes by the stored one."""
    if not path.is_dir():
        packed, records = _erased(read_checkpoint(path), str(path), field, value, config)
        write_checkpoint(path, packed)
        return records
    if newest_log(path):
        raise CheckpointError(f"{path}: it is a live service's. Start that, and post to /v1/erasures.")
    with closing(CheckpointFolder(path)) as folder:
        packed, records = _erased(read_checkpoint(path), str(path), field, value, config)
        folder.write(packed)
        Kept(path).clear()
    return records


def _erased(
    checkpoint: Checkpoint, place: str, field: str, value: str, config: Config | None
) -> tuple[Packed, int]:
    config, run = config or stored_config(checkpoint.config, {}, place), deepcopy(checkpoint.run)
    with restoring(place, "cannot erase from it"):
        key = stored_key(checkpoint)
        whole = Engine(config) if key is None else Partitioned(config, key, len(checkpoint.engines))
        engines = whole.engines if isinstance(whole, Partitioned) else [whole]
        for engine, snapshot in zip(engines, checkpoint.engines, strict=True):
            engine.restore(snapshot)
        evaluation = Evaluation(config)
        others: dict[str, Component] = {"partitions": whole} if isinstance(whole, Partitioned) else {}
        others = {name: each for name, each in (others | {"evaluation": evaluation}).items() if name in run}
        restore(others, run)
    known = [*(each.name for each in whole.status().fields), *config.roles.values()]
    if field not in known:
        raise InputError(f"{place}: it has no field {field!r}. {suggest(field, known)}")
    done, closed = whole.erase(erasure_of(field, value, config))
    nothing = whole.step(pa.table({}), np.empty(0, np.int64))
    evaluation.add(nothing._replace(erasures=[done], incidents=closed))
    for stored in run.values():
        redact(stored.state, done.values)
    return pack_apart([each.snapshot() for each in engines], run | snapshot_of(others), config), done.records


def send_erasure(config: Config, field: str, value: str) -> tuple[str, int]:
    """To every partition, since each has learnt from the others. Gives the topic, and their number."""
    settings, event = kafka_settings(config), with_label_events(config).event
    if event is None:
        raise ConfigError("an erasure travels as an event, so set `event` or `kafka.labels` for the workers")
    topic = settings.topics["input" if config.event else "labels"]
    message = msgspec.json.encode({event: "erasure", field: erasure_of(field, value, config).key})
    with first_contact(settings) as admin:
        if (found := admin.describe([topic]).get(topic)) is None:
            raise FatalError(f"the topic {topic} does not exist")
    with closing(open_client(settings.client, connection_for(settings)).producer(None)) as producer:
        for partition in range(found.partitions):
            producer.send(TopicPartition(topic, partition), [None], [message])
        producer.flush()
    return topic, found.partitions
