"""The earlier forms of the incidents' state."""

import math

from streamens.anomaly.series.pace import TICK
from streamens.state.state import State

_SEVERITY = 8  # its place in an event


def from_version_1(state: State) -> State:
    """Version 1 had one incident for each key, with no symptoms. The open ones go on, with their ids."""
    latest = dict(map(tuple, state["latest"]))
    incidents = [_incident(slot, old, latest[slot]) for slot, old in state["incidents"] if old["is_open"]]
    grouping = {
        "incidents": incidents,
        "order": [[each["cause"], [each["id"]]] for each in incidents],
        "slight": [],
        "near": [],
        "budget": {"partitions": 1, "first": math.nan, "findings": []},
    }
    return {"pending": [], "grouping": grouping, "turnover": {"born": [], "successors": []}}


def _incident(slot: int, old: State, event: list[object]) -> State:
    kind, since, _, score, record, causes, reasons = old["peak"]
    has_time, field, target = not math.isnan(old["start"]), causes[0][0] if causes else None, old["key"] or ""
    start, last = (old["start"], old["end"]) if has_time else (old["first"] * TICK, old["last"] * TICK)
    symptom = {
        "slot": slot,
        "field": field,
        "key": old["key"],
        "step": TICK,
        "start": start,
        "last": last,
        "peak": [kind, since if has_time else start, score, record, causes, reasons],
        "signs": 1,
        "target": target,
        "metric": field or "records",
        "incident": old["id"],
        "is_critical": event[_SEVERITY] == "critical",
    }
    incident = {"id": old["id"], "key": old["key"], "has_time": has_time, "start": start, "paged": start}
    return incident | {"symptoms": [symptom], "lasting": 1, "latest": event, "cause": target, "targets": 1}
