"""The worst of a replay's incidents, each as it last stood."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from streamens.arrays import Ints
from streamens.evaluation.batch import BatchRecords
from streamens.outcome import IncidentEvent

MOST_KEPT = 2000  # of those that have closed
MOST_PLOTS = 12


class Incident(NamedTuple):
    """Its `opened` and `last` are the rows of the first and the latest record that belonged to it."""

    event: IncidentEvent
    key: str | None
    opened: int | None = None
    last: int | None = None

    @property
    def is_open(self) -> bool:
        return self.event.event != "closed"

    def shown_in(self, series: Sequence[str | None]) -> str | None:
        """The field to plot it on, of those that there are. None is the anomaly score."""
        named = series if self.event.kind == "absent" else [cause.field for cause in self.event.fields[:1]]
        return next((name for name in named if name is not None and name in series), None)

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Lowest for the worst. A key that fell silent has no score, and goes before the other warnings."""
        event = self.event
        is_warning = event.severity != "critical"
        return is_warning, is_warning and event.kind == "anomaly", -(event.peak_score or 0)


class IncidentLog:
    def __init__(self) -> None:
        self._incidents: dict[str, Incident] = {}
        self._room = 2 * MOST_KEPT

    def note(self, events: Iterable[IncidentEvent]) -> None:
        for event in events:
            known = self._incidents.get(event.id)
            self._incidents[event.id] = known._replace(event=event) if known else Incident(event, event.key)
        if len(self._incidents) > self._room:
            kept = (each for at, each in enumerate(self.worst_first()) if at < MOST_KEPT or each.is_open)
            self._incidents = {each.event.id: each for each in kept}
            self._room = 2 * len(self._incidents)

    def locate(self, batch: BatchRecords, rows: Ints) -> None:
        """After `note`, for the same batch."""
        for name, (first, last) in batch.spans.items():
            if (known := self._incidents.get(name)) is None:
                continue
            if known.opened is None:
                known = known._replace(opened=rows.item(first))
            self._incidents[name] = known._replace(last=rows.item(last))

    def worst_first(self) -> list[Incident]:
        return sorted(self._incidents.values(), key=lambda each: each.rank)

    def plotted(self, series: Sequence[str | None]) -> list[Incident]:
        """The worst of each key; and, if there is room, the worst in each of a key's other fields."""
        by_key: dict[str | None, Incident] = {}
        by_field: dict[tuple[str | None, str | None], Incident] = {}
        for each in self.worst_first():
            by_key.setdefault(each.key, each)
            by_field.setdefault((each.key, each.shown_in(series)), each)
        others = [each for each in by_field.values() if each is not by_key[each.key]]
        return sorted([*by_key.values(), *others][:MOST_PLOTS], key=lambda each: each.rank)
