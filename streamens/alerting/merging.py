"""One page for a cause whose series lie in several partitions, by the rule that joins findings in one."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from streamens.alerting.incident import (
    MOST_SERIES,
    OVERTAKES,
    WIDER,
    has_one_cause,
    resolution_of,
    shared_labels,
)
from streamens.alerting.summary import Effect, effects
from streamens.alerting.symptoms import KINDS
from streamens.outcome import IncidentEvent, Opening
from streamens.state.state import State


def name_of(partition: int, event: IncidentEvent) -> str:
    """An id is unique only within its partition."""
    return f"{partition}:{event.id}"


def id_in(name: str) -> str:
    return name.partition(":")[2]


class Page(msgspec.Struct):
    """It has the name, the key and the opening of the first of its parts to page."""

    key: str | None
    opening: Opening | None
    parts: dict[str, IncidentEvent]  # the latest event of each incident, by name
    latest: IncidentEvent
    cause: str = ""  # the target that came first in that event,
    targets: int = 0  # and how many it had


class Merger:
    """Takes the events of all partitions. An incident that no other joins passes through unchanged."""

    def __init__(self, apart: tuple[str, ...]) -> None:
        self._apart = apart
        self.pages: dict[str, Page] = {}  # that are open, by name; oldest first
        self.page_of: dict[str, str] = {}  # by the name of each of their parts

    def choose(self, name: str, event: IncidentEvent) -> str:
        """The name of the page that an incident belongs to, which may be its own. Changes nothing."""
        if name in self.page_of or event.event == "closed" or not event.standing:
            return self.page_of.get(name, name)
        opening = event.standing.opening
        for first, page in reversed(self.pages.items()):
            if page.opening and has_one_cause(page.opening, opening, self._apart):
                return first
        return name

    def take(self, name: str, event: IncidentEvent, first: str) -> IncidentEvent | None:
        """The event of the page `first`, if this one is news for it."""
        is_new = first not in self.pages
        if is_new:
            self.pages[first] = Page(event.key, event.standing and event.standing.opening, {}, event)
        page, self.page_of[name] = self.pages[first], first
        page.parts[name] = event
        weights = _weights(page.parts.values())
        whole = event if [*page.parts] == [first] else _combined(id_in(first), page, weights, event)
        if whole.event == "closed":
            for each in self.pages.pop(first).parts:
                del self.page_of[each]
        elif not (is_new or whole is event or event.event == "worse" or _is_worse(page, whole, weights)):
            return None
        elif is_new:
            whole = whole._replace(event=event.event) if whole is not event else event
        page.latest, page.targets = whole, _targets(page, weights)
        page.cause = max(weights, key=weights.__getitem__, default="")
        return whole

    def state(self) -> State:
        return {"pages": msgspec.to_builtins([*self.pages.items()])}

    def restore(self, state: State) -> None:
        self.pages = dict(msgspec.convert(state["pages"], list[tuple[str, Page]]))
        self.page_of = {name: first for first, page in self.pages.items() for name in page.parts}


def _weights(parts: Iterable[IncidentEvent]) -> dict[str, float]:
    """By target. One whose metrics lie in several partitions has the sum of its weights there."""
    weights: dict[str, float] = defaultdict(float)
    for standing in filter(None, (part.standing for part in parts)):
        for target, weight in {each.target: each.weight for each in standing.series}.items():
            weights[target] += weight
    return dict(sorted(weights.items()))


def _targets(page: Page, weights: dict[str, float]) -> int:
    standings = filter(None, (part.standing for part in page.parts.values()))
    return len(weights) + sum(own.targets - len({each.target for each in own.series}) for own in standings)


def _is_worse(page: Page, whole: IncidentEvent, weights: dict[str, float]) -> bool:
    """For a part that has just joined."""
    return (
        (whole.kind, whole.severity) != (page.latest.kind, page.latest.severity)
        or _targets(page, weights) >= WIDER * max(page.targets, 1)
        or max(weights.values(), default=0) > OVERTAKES * weights.get(page.cause, 0)
    )


def _combined(id: str, page: Page, weights: dict[str, float], event: IncidentEvent) -> IncidentEvent:
    """The part with the likeliest cause gives the fields and the reasons."""
    parts = [part for _, part in sorted(page.parts.items())]
    ranked = [
        (rank, member, part)
        for part in parts
        if part.standing
        for rank, member in zip(part.standing.series, part.series, strict=False)
    ]
    ranked.sort(key=lambda each: (-weights[each[0].target], each[0].target, -each[0].weight))
    lead, is_closed = ranked[0][2] if ranked else event, all(part.event == "closed" for part in parts)
    summary = lead.summary
    if ranked and lead.standing:
        cause, first, _ = ranked[0]
        others = [
            Effect(rank.metric, member.kind, member.since or 0.0)
            for rank, member, _ in ranked
            if rank.target != cause.target
        ]
        count, standing = _targets(page, weights) - 1, lead.standing
        summary = standing.headline + effects(others, count, standing.noun, first.since or 0.0)
    return lead._replace(
        id=id,
        event="closed" if is_closed else "worse",
        kind=max((part.kind for part in parts), key=KINDS.index),
        key=page.key,
        time=event.time,
        start=min((part.start for part in parts if part.start is not None), default=None),
        end=max((part.end for part in parts if part.end is not None), default=None) if is_closed else None,
        resolution=resolution_of({part.resolution for part in parts}) if is_closed else None,
        severity="critical" if any(part.severity == "critical" for part in parts) else "warning",
        peak_score=max(part.peak_score or 0 for part in parts) or None,
        detectors=[*dict.fromkeys(name for part in (lead, *parts) for name in part.detectors)],
        labels=shared_labels([part.labels for part in parts]),
        summary=summary,
        series=[member for _, member, _ in ranked[:MOST_SERIES]],
        series_total=sum(part.series_total for part in parts),
        strength=max(part.strength for part in parts),
        standing=None,
    )
