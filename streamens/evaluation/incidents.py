"""Running figures for incidents."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np

from streamens.alerting.symptoms import MISSING
from streamens.config.schema import Config
from streamens.evaluation.batch import BatchRecords
from streamens.evaluation.paging import Paging
from streamens.evaluation.summary import IncidentFigures
from streamens.outcome import Erasure, IncidentEvent, Outcome, Status
from streamens.state.state import State

KINDS = ("anomaly", "absent", "empty", "frozen", "limit", "unwatched")


class IncidentScores:
    """Counts incidents by their latest kind, and holds their openings against the truth."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._closed: Counter[str] = Counter()
        self._openers: dict[str, str | None] = {}  # by open incident, the key that paged
        self.paging = Paging(in_time=config.time is not None)

    def add(self, outcome: Outcome) -> None:
        self._closed.update(event.kind for event in outcome.incidents if event.event == "closed")
        if outcome.anomaly_truth is None:
            return
        batch, done = BatchRecords(outcome, self._config), 0
        records = zip(batch.keys, (outcome.anomaly_truth == 1).tolist(), batch.times.tolist(), strict=True)
        opened = [event for event in outcome.incidents if event.event == "opened"]
        self._openers |= {event.id: event.key for event in opened}
        steps = [(at, self.paging.page, key, time) for at, key, time in _placed(opened, batch)]
        for at in np.flatnonzero(
            (outcome.anomaly_truth == 1) & outcome.table["incident"].is_valid()
        ).tolist():
            if self._openers.get(outcome.table["incident"][at].as_py(), batch.keys[at]) != batch.keys[at]:
                steps.append((at + 1, self.paging.join, batch.keys[at], batch.times.item(at)))
        for at, take, key, time in sorted(steps, key=lambda step: (step[0], step[1] == self.paging.page)):
            self.paging.records(islice(records, at - done))
            take(key, time)
            done = at
        self.paging.records(records)
        for event in outcome.incidents:
            if event.event == "closed":
                self._openers.pop(event.id, None)

    def erase(self, erasure: Erasure) -> None:
        """A key may hold several fields' values."""
        values = "|".join(map(re.escape, {erasure.key, *erasure.values}))
        is_theirs = re.compile(f'(^|")({values})($|")').search
        self._openers = {name: key for name, key in self._openers.items() if not is_theirs(key or "")}
        self.paging.settle(lambda key: bool(is_theirs(key)))

    def figures(self, status: Status) -> IncidentFigures:
        counts = self._closed + Counter(event.kind for event in status.incidents)
        figures = IncidentFigures(
            opened=counts.total(),
            by_kind=dict.fromkeys(KINDS, 0) | counts,
            still_open=len(status.incidents),
        )
        if self._config.anomaly.truth is not None:
            paging = self.paging
            figures.true_incidents, figures.found = paging.true_incidents, paging.found
            figures.false_pages = paging.false_pages
            if self._config.time is None:
                figures.median_records_to_detect = paging.median_delay
            else:
                figures.median_seconds_to_detect = paging.median_delay
        return figures

    def state(self) -> State:
        return {
            "closed": dict(sorted(self._closed.items())),
            "paging": self.paging.state(),
            "openers": self._openers,
        }

    def restore(self, state: State) -> None:
        self._closed = Counter(state["closed"])
        self._openers = dict(state.get("openers", {}))
        self.paging.restore(state["paging"])


def _placed(pages: list[IncidentEvent], batch: BatchRecords) -> Iterator[tuple[int, str | None, float]]:
    """For each page: how many of the batch's records go before it, its key and its time."""
    own_rows: dict[str | None, list[int]] = defaultdict(list)
    silent = {page.id for page in pages if page.id not in batch.spans or (page.kind in MISSING and page.time)}
    if silent:
        for at, key in enumerate(batch.keys):
            own_rows[key].append(at)
    for page in pages:
        time = math.nan if page.time is None else page.time
        first, _ = batch.spans.get(page.id, (batch.count, None))
        if page.id in silent:  # it opens at another key's record, so it follows its own key's last report
            latest = max(time, page.peak_time or time)
            before = (
                at for at in reversed(own_rows[page.key]) if at < first and not batch.times[at] > latest
            )
            yield next(before, -1) + 1, page.key, time
        else:
            yield first, batch.keys[first], time
