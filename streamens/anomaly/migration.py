"""The earlier forms of the anomaly component's state."""

import numpy as np

from streamens.anomaly.records.inflation import LEAST
from streamens.state.state import State


def from_version_1(state: State) -> State:
    """Version 1 had one threshold for all keys, and no series: those catch up from their baselines."""
    stage = state["stage"]
    stored, voters = stage["baselines"], stage["ballots"]
    baselines = {0: stored["shared"], **dict(enumerate(stored["by_key"].values(), 2))}
    has_detectors = any(baseline["count"] for baseline in baselines.values())
    counts = [stored["shared"]["count"] if has_detectors else stage["count"], 0]
    counts += [baseline["count"] for baseline in stored["by_key"].values()]
    seen = [0, 0, *(max(stage["count"] - stored["idle"][key], 0) for key in stored["by_key"])]
    tails = list(zip(stage["alerts"]["ballots"], stage["alerts"]["sizes"], strict=True))
    cases = stage["cases"]
    unreviewed = cases and {"columns": dict(zip(["rows"], cases["columns"].values(), strict=False))}
    return state | {
        "stage": {key: stage[key] for key in ("votes", "per", "count", "block_end", "block", "consensus")}
        | {
            "keys": {
                "names": [None, None, *stored["by_key"]],
                "counts": np.array(counts, np.int64),
                "seen": np.array(seen, np.int64),
                "over_cap": stored["over_cap"],
            },
            "detectors": {
                "watched": np.empty(0, np.int64),
                "baselines": {
                    str(slot): each | {"running_median": LEAST}
                    for slot, each in baselines.items()
                    if each["count"]
                },
            },
            "voters": voters,
            "calibrations": {
                str(slot): _calibration(counts[slot], tails) for slot in baselines if counts[slot]
            },
            "unreviewed": unreviewed,
            "dismissals": {"patterns": "[]"},
        }
    }


def from_version_2(state: State) -> State:
    """Version 2 counted a series' spans in records. Its series learn again from the values that they kept."""
    stage = {key: each for key, each in state["stage"].items() if key != "recurrences"}
    old = stage["detectors"]
    detectors = {key: old[key] for key in ("watched", "baselines")}
    return state | {
        "stage": stage | {"detectors": detectors | {"series": None, "old_series": old.get("series")}}
    }


def _calibration(count: int, tails: list[tuple[np.ndarray, int]]) -> State:
    """Each key begins with the reference that all of them had."""
    return {
        "tails": tails,
        "flood": [],
        "reference": np.nan,
        "block": [],
        "count": count,
        "block_end": 256 if count <= 192 else count + min(count, 1000),
    }
