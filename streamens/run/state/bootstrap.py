"""Giving a new group its first models, by the same commit as a worker's."""

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

from streamens.config.kafka import KafkaSettings
from streamens.config.schema import Config
from streamens.outcome import IncidentEvent
from streamens.run.kafka.clients import Clients
from streamens.run.kafka.connection import connection_for, first_contact, kafka_settings
from streamens.run.kafka.incidents_topic import corrections
from streamens.run.kafka.offset_metadata import Position, read_metadata
from streamens.run.kafka.other_groups import refuse_taken_topics
from streamens.run.kafka.partition import Partition, PendingStep
from streamens.run.kafka.produce import ensure_input
from streamens.run.kafka.range_reader import RangeReader, finished
from streamens.run.kafka.scorer import Scorer
from streamens.run.kafka.state_topic import last_metadata
from streamens.run.kafka.topics import Topics, ensure_topics
from streamens.run.kafka.transaction import commit
from streamens.run.metrics.observer import Observer
from streamens.run.partitions.router import configured_key
from streamens.run.state.starts import Start
from streamens.run.warm_start import read_sources
from streamens.state.components import restoring
from streamens.state.envelope import Packed
from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.admin import Admin
from streamens_connectors.kafka.interface import NO_OFFSET, Assignment, FatalError, Offset, RetriableError

PATIENCE_SECONDS = 120  # for a join, or for another producer's transaction to end


class Bootstrapped(NamedTuple):
    start: Start
    backlog: int  # the offsets of the input that lie ahead of the group


class _Models(NamedTuple):
    packed: Packed
    incidents: Sequence[IncidentEvent]  # that are open


def bootstrap(
    config: Config, make_start: Callable[[str | None, int], Start], partitions: int | None
) -> Bootstrapped:
    """All partitions or none. `make_start` takes the key and their number, and may take hours."""
    settings = kafka_settings(config)
    if partitions is not None:
        configured_key(settings, partitions)
        ensure_input(settings, partitions)
    with first_contact(settings) as admin:
        topics = _checked_topics(settings, admin)
    start = make_start(configured_key(settings, topics.partitions), topics.partitions)
    models = [_models(config, start, number, topics.partitions) for number in range(topics.partitions)]

    with first_contact(settings) as admin:  # again, since joining would disturb a worker that came meanwhile
        if _checked_topics(settings, admin).found != topics.found:
            raise FatalError("a topic was recreated or given more partitions meanwhile. Nothing was written.")
    with closing(Clients(settings, f"{settings.group_id}.{uuid.uuid4()}")) as clients:
        # The broker refuses the commit if anyone joins after this.
        assignment = _join_alone(settings, clients)
        ready = [_partition(config, clients, start, at, each.incidents) for at, each in enumerate(models)]
        steps = dict.fromkeys(ready, PendingStep.nothing())
        ends = [clients.range_reader.bounds(topics.locate("input", each.number))[1] for each in ready]
        snapshots = {partition: models[partition.number].packed for partition in ready}
        commit(clients, assignment, steps, snapshots, Observer())
    return Bootstrapped(start, sum(ends) - sum(each.position.offset for each in ready))


def _checked_topics(settings: KafkaSettings, admin: Admin) -> Topics:
    if admin.members(settings.group_id):
        raise _live_workers(settings)
    refuse_taken_topics(settings, admin)
    topics, connection = ensure_topics(settings, admin), connection_for(settings)
    with closing(open_client(settings.client, connection).reader()) as reader:
        for number in range(topics.partitions):
            state = topics.locate("state", number)
            if finished(last_metadata(RangeReader(reader, 2 * connection.timeout), state)):
                raise _has_state(settings)
    return topics


def _models(config: Config, start: Start, number: int, partitions: int) -> _Models:
    """The engine is let go, so only one partition's ids are in memory at a time."""
    scorer = Scorer(config)
    with restoring(start.place, "cannot start from it"):
        scorer.engine.restore(start.engines[number])
    scorer.engine.warm_start(read_sources)  # if prediction has been turned on since
    scorer.engine.divide_budget(partitions)
    return _Models(scorer.pack(), scorer.status().incidents)


def _join_alone(settings: KafkaSettings, clients: Clients) -> Assignment:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (assignment := clients.member.poll()) is None:
        if time.monotonic() > deadline:
            raise RetriableError(f"could not join the group {settings.group_id}. Nothing was written.")
    if len(assignment.partitions) != clients.topics.partitions:
        raise _live_workers(settings)
    return assignment


def _partition(
    config: Config, clients: Clients, start: Start, number: int, tracked: Sequence[IncidentEvent]
) -> Partition:
    settings = kafka_settings(config)
    topics, deadline = clients.topics, time.monotonic() + PATIENCE_SECONDS
    while (committed := clients.member.committed(topics.locate("input", number))) is None:
        if time.monotonic() > deadline:
            raise _live_workers(settings)
    if read_metadata(committed.metadata, topics.locate("input", number)):
        raise _has_state(settings)
    partition = Partition(number, Scorer(config), _position(clients, start, number, committed))
    if "incidents" in topics.names:
        incidents = topics.locate("incidents", number)
        for event in finished(corrections(clients.range_reader, incidents, tracked)):
            partition.corrections.add_incident(event)
    return partition


def _position(clients: Clients, start: Start, number: int, committed: Offset) -> Position:
    """Where an export stood, if it was of these topics. Or else where any new group would begin."""
    topics, row = clients.topics, start.rows
    offsets = {
        key: clients.range_reader.bounds(topics.locate(key, number))[0] if key in topics.names else 0
        for key in ("input", "labels")
    }
    if committed != NO_OFFSET:
        offsets["input"] = committed.offset
    if start.origins:
        ids, position = start.origins[number].topic_ids, start.origins[number].position
        stood, row = {"input": position.offset, "labels": position.label_offset}, position.row
        offsets |= {key: at for key, at in stood.items() if key in ids and ids[key] == topics.ids.get(key)}
    return Position(offsets["input"], row, offsets["labels"])


def _live_workers(settings: KafkaSettings) -> FatalError:
    return FatalError(
        f"the group {settings.group_id} has live workers. To start a second pipeline beside them, "
        "set another kafka.group. Nothing was written."
    )


def _has_state(settings: KafkaSettings) -> FatalError:
    return FatalError(
        f"the group {settings.group_id} has models already, and they are never overwritten. Set another "
        f"kafka.group, or delete that group and the topic {settings.topics['state']}."
    )
