"""Moves the clock of a partition that has no records on by the others', so that its keys can be absent."""

import math
import time
from collections.abc import Mapping

from streamens.alerting.tracker import Incidents
from streamens.run.kafka.offset_metadata import Progress, read_metadata
from streamens.run.kafka.partition import Partition
from streamens.run.kafka.topics import Topics
from streamens.run.kafka.transfer import Committed

# A partition goes by what the others had reached one look ago, so its own records have had time to come.
LOOK_SECONDS = 3.0


class GroupClock:
    """It can go by the machine's clock, since a partition whose clock it moves writes a snapshot."""

    def __init__(self, topics: Topics, committed: Committed) -> None:
        self._topics, self._committed = topics, committed
        self._look_at = 0.0
        self._reached: dict[int, Progress] = {}  # by partition, as of the last look
        self._caught_up: set[int] = set()  # the partitions that have had nothing to read since then
        self._turn = 0

    def note_unread(self, number: int) -> None:
        self._caught_up.discard(number)

    def look(self, ready: Mapping[int, Partition]) -> list[tuple[Partition, float, float]]:
        """Call it once a step. Gives the partitions whose clocks should move, each with a time and a gap."""
        if time.monotonic() < self._look_at:
            return []
        is_waiting, due = False, []
        for number in self._caught_up & ready.keys():
            partition = ready[number]
            if incidents := partition.scorer.engine.incidents:
                is_waiting |= math.isfinite(incidents.waiting().stride)
                others = [each for at, each in self._reached.items() if at != number]
                due += [(partition, *each) for each in moves(incidents, partition.progress, others)]
        self._reached |= {number: each.progress for number, each in ready.items() if each.progress}
        if is_waiting:
            self._ask([number for number in range(self._topics.partitions) if number not in ready])
        self._caught_up, self._look_at = {*ready}, time.monotonic() + LOOK_SECONDS
        return due

    def _ask(self, others: list[int]) -> None:
        """One in turn, since an answer may have to wait for a transaction."""
        if others:
            self._turn += 1
            place = self._topics.locate("input", others[self._turn % len(others)])
            metadata = (offset := self._committed(place)) and read_metadata(offset.metadata, place)
            if metadata and metadata.progress:
                self._reached[place.partition] = metadata.progress


def moves(incidents: Incidents, own: Progress | None, others: list[Progress]) -> list[tuple[float, float]]:
    """The times to pass on to, each with the gap that came before it.

    A live source may run behind the others, so its silence is measured by Kafka's timestamps too.
    """
    now, soonest, stride = incidents.waiting()
    due, choices = max(min(soonest, now + stride), now), []
    for other in others:
        reached = min(other.time, own.time + other.sent - own.sent) if own and own.is_live else other.time
        if reached > due:
            choices.append((min(max(other.resumed, now), reached), -reached))
    if not choices:
        return []
    resumed, latest = min(choices)  # a gap is the group's only if all the others had it
    return [(resumed, resumed - now)] * (resumed > now) + [(-latest, 0.0)]
