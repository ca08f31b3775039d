"""The earlier forms of the incidents' state."""

import math

from streamens.anomaly.series.pace import TICK
from streamens.state.state import State


def from_version_1(state: State) -> State:
    """Version 1 had one incident for each key, with no symptoms. The open ones go on, with their ids."""
    symptoms, incidents, latest = [], [], dict(map(tuple, state["latest"]))
    for slot, old in state["incidents"]:
        if not old["is_open"]:
            continue
        kind, since, _, score, record, causes, reasons = old["peak"]
        has_time = not math.isnan(old["start"])
        start, last = (old["start"], old["end"]) if has_time else (old["first"] * TICK, old["last"] * TICK)
        field = causes[0][0] if causes else None
        peak = [kind, since if has_time else start, score, record, causes, reasons]
        symptom = {"slot": slot, "field": field, "step": TICK, "start": start, "last": last, "peak": peak}
        symptoms.append(symptom | {"incident": old["id"], "is_critical": latest[slot][8] == "critical"})
        incident = {"id": old["id"], "key": old["key"], "has_time": has_time, "start": start}
        incidents.append(incident | {"members": [[slot, field]], "latest": latest[slot]})
    return {"symptoms": symptoms, "incidents": incidents}
