"""The incidents of a partitioned replay: in the order of the rows that gave them, and merged by cause."""

import heapq
import math
from collections.abc import Mapping, Sequence

import msgspec
import pyarrow as pa

from streamens.alerting.grouping import Told
from streamens.alerting.merging import Merger, id_in, name_of
from streamens.outcome import IncidentEvent
from streamens.state.state import State


class Pages:
    def __init__(self, apart: tuple[str, ...]) -> None:
        self._merger = Merger(apart)
        self._unwritten: list[IncidentEvent] = []

    def take(self, told: Sequence[tuple[int, Told]], results: pa.Table) -> tuple[pa.Table, Told]:
        """A batch's results and events, with each partition's incidents as the pages that they belong to."""
        merger, events = self._merger, []
        page_of = dict(merger.page_of)  # with those that close in this batch
        for partition, event in _by_row([(at, event) for at, own in told for event in own.events]):
            name = name_of(partition, event)
            page_of[name] = merger.choose(name, event)
            if merged := merger.take(name, event, page_of[name]):
                events.append(merged)
        notices = _by_row([(at, event) for at, own in told for event in own.notices])
        return _renamed(results, page_of), Told(events, [event for _, event in notices])

    def renamed(self, results: pa.Table) -> pa.Table:
        return _renamed(results, self._merger.page_of)

    def id_of(self, partition: int, incident: str) -> str:
        return _id_of(partition, incident, self._merger.page_of)

    def open(self, by_partition: Sequence[Sequence[IncidentEvent]]) -> list[IncidentEvent]:
        """The latest event of each page, and of any incident that opened before they were merged."""
        merger = self._merger
        named = [(name_of(at, event), event) for at, own in enumerate(by_partition) for event in own]
        unmerged = [event for name, event in named if name not in merger.page_of]
        return unmerged + [page.latest for page in merger.pages.values()]

    def take_unwritten(self) -> list[IncidentEvent]:
        """The events that a checkpoint of format 2 had held back from its file."""
        unwritten, self._unwritten = self._unwritten, []
        return unwritten

    def state(self) -> State:
        return self._merger.state() | {"unwritten": msgspec.to_builtins(self._unwritten)}

    def restore(self, state: State) -> None:
        self._merger.restore(state)
        self._unwritten = msgspec.convert(state["unwritten"], list[IncidentEvent])


def held_in(order: State | None) -> State:
    """From the state of format 2, which held each partition's events for a round of rows."""
    held = msgspec.convert(order["held"] if order else [], list[list[IncidentEvent]])
    by_time = heapq.merge(*held, key=lambda each: -math.inf if each.time is None else each.time)
    return {"pages": [], "unwritten": msgspec.to_builtins([*by_time])}


def _by_row(events: list[tuple[int, IncidentEvent]]) -> list[tuple[int, IncidentEvent]]:
    return sorted(events, key=lambda each: (each[1].standing.row if each[1].standing else 0, each[0]))


def _id_of(partition: int, incident: str, page_of: Mapping[str, str]) -> str:
    return id_in(page_of.get(name := f"{partition}:{incident}", name))


def _renamed(results: pa.Table, page_of: Mapping[str, str]) -> pa.Table:
    if all(name == first for name, first in page_of.items()):
        return results
    own = zip(results["partition"].to_pylist(), results["incident"].to_pylist(), strict=True)
    ids = [incident and _id_of(partition, incident, page_of) for partition, incident in own]
    at = results.column_names.index("incident")
    return results.set_column(at, results.field(at), pa.array(ids, pa.string()))
