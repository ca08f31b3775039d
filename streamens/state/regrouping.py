"""Release 0.2.0 cut the prediction stage's state along other lines. This moves each piece to today's owner.

It describes a released format, so it uses no constant and no class of today's models.
"""

import numpy as np

from streamens.arrays import Singles
from streamens.state.components import Snapshot, Stored
from streamens.state.state import State

_SETTLING = 50  # a regression's first labels, which were kept only in its history
_OWN, _ADDED = (
    9,
    7,
)  # each entity's own features, and those that have since come between them and its numbers'


def regrouped(snapshot: Snapshot) -> Snapshot:
    """Any later snapshot is given back as it is."""
    snapshot = dict(snapshot)
    if "anomaly" in snapshot and (join := snapshot["anomaly"].state.get("join")):
        snapshot["feedback"] = Stored(1, join)
        _add(snapshot, "anomaly", join={})
    if "predict/entities" in snapshot or snapshot.get("predict/join", Stored(0, {})).version != 1:
        return snapshot
    switch = snapshot.pop("predict/long memory", Stored(1, {"memory": None})).state
    memory = switch["memory"]
    has_entities = bool(memory and (memory["fields"] or memory["has_text"]))
    snapshot["predict/entities"] = Stored(1, _entities(memory) if has_entities else {})
    if memory:
        snapshot["predict/model/long term"] = Stored(
            1, {"experts": _experts(memory), "stacker": memory["blend"]}
        )
        serials = snapshot["predict/pending"].state["serials"]
        times = np.where(serials < memory["since"], np.nan, memory["pending"]["times"])
        _add(snapshot, "predict/join", times={"serials": serials, "times": times})
    if "predict/intervals" in snapshot:
        tally, targets = (
            snapshot["predict/intervals"].state["tally"],
            snapshot["predict/history"].state["targets"],
        )
        opening = targets.copy() if len(targets) < _SETTLING else np.empty(0)
        snapshot["predict/targets"] = Stored(1, {"tally": tally, "opening": opening})
    elif "predict/decisions" in snapshot:
        followed = {
            "counts": snapshot["predict/decisions"].state["counts"],
            "is_rare": bool(memory) and not has_entities,
        }
        if memory:
            names, codes = (
                snapshot["intake"].state["classes"]["names"],
                snapshot["predict/classes"].state["codes"],
            )
            followed["focus"] = [switch["focus"]] if switch["focus"] else [names[code] for code in codes[:1]]
        _add(snapshot, "predict/classes", followed=followed)
    joined = {"joined": snapshot["predict/join"].state["records"]}
    _add(snapshot, "windows", **{name: each | joined for name, each in snapshot["windows"].state.items()})
    return snapshot


def _add(snapshot: Snapshot, name: str, **more: State) -> None:
    snapshot[name] = snapshot[name]._replace(state=snapshot[name].state | more)


def _entities(memory: State) -> State:
    pending = {name: memory["pending"][name] for name in ("codes", "text")}
    pending["history"], table = _widened(memory["pending"]["history"]), memory["entities"]
    count = len(table["entities"]["hash"])
    added = {name: np.zeros(count, np.float32) for name in ("burst", "neighbours_rate")}
    history = table | {
        "entities": table["entities"] | added | {"reported": np.full(count, np.nan)},
        "partnerships": {name: np.zeros((count, 0), np.float32) for name in ("ever", "lately", "in_days")},
        "pairs": {"places": np.zeros(0, np.int64), "marks": np.zeros((0, 8), np.uint32)},
    }
    own = {key: memory[key] for key in ("fields", "has_text", "since")}
    return own | {"mean": memory["mean"].copy(), "history": history, "pending": pending}


def _experts(memory: State) -> State:
    sample, trees = memory["sample"], memory["trees"]
    if examples := sample["examples"]:  # it did not say which record each example was
        unknown = np.full(len(examples["targets"]), -1)
        added = {"serials": unknown, "turns": unknown, "history": _widened(examples["history"])}
        sample = sample | {"examples": examples | added}
    if trees:  # they number the sparse figure, the values, and then each entity's features
        places, width = trees["feature"] - 1 - trees["values"].shape[1], trees["history"].shape[2]
        passed = np.where(places < 0, 0, places // width + (places % width >= _OWN))
        feature = (trees["feature"] + _ADDED * passed).astype(np.int32)
        trees = trees | {"feature": feature, "history": _widened(trees["history"])}
    own = {key: memory[key] for key in ("since", "labels", "next_fit", "mean", "sparse")}
    return own | {"trees": trees, "sample": sample, "pending": memory["pending"]["predictions"]}


def _widened(history: Singles) -> Singles:
    return np.insert(history, [_OWN] * _ADDED, np.nan, axis=2)
