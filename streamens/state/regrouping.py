"""Release 0.2.0 cut the prediction stage's state along other lines. This moves each piece to today's owner.

It describes a released format, so it uses no constant and no class of today's models.
"""

import numpy as np

from streamens.state.components import Snapshot, Stored
from streamens.state.state import State

_SETTLING = 50  # a regression's first labels, which were kept only in its history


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
    pending = {name: memory["pending"][name] for name in ("codes", "text", "history")}
    own = {key: memory[key] for key in ("fields", "has_text", "since")}
    return own | {"mean": memory["mean"].copy(), "history": memory["entities"], "pending": pending}


def _experts(memory: State) -> State:
    sample = memory["sample"]
    if examples := sample["examples"]:  # it did not say which record each example was
        unknown = np.full(len(examples["targets"]), -1)
        sample = sample | {"examples": examples | {"serials": unknown, "turns": unknown}}
    own = {key: memory[key] for key in ("since", "labels", "next_fit", "mean", "trees", "sparse")}
    return own | {"sample": sample, "pending": memory["pending"]["predictions"]}
