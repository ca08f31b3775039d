"""Format 1 stored one tree of state. This cuts it into components, each at its version 1.

It describes a released format, so it uses no constant and no class of today's models.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import grown
from streamens.state.components import Snapshot, Stored
from streamens.state.state import State

_REGRESSION_EXPERTS = (
    "slow leaves", "joint leaves", "slow curves", "fast curves", "curves and slow leaves",
    "curves and joint leaves", "last label", "slow change", "joint change", "last error",
)  # fmt: skip
_ESTIMATES = ("predicted", "lower", "upper", "mean", "last_value", "truth")


def split(state: State) -> tuple[list[Snapshot], Snapshot]:
    """The engines' components, and those of the replay or the daemon around them."""
    engine, run = state["engine"], {}
    if "sources" in state:
        run["resume"] = _picked(state, "sources", "fixed", "outputs")
    if "read" in state:
        run["position"] = dict(zip(("first", "rows"), state["read"], strict=True))
        run["replay"] = _picked(state, "seconds", "names_seen")
    if "partitions" in engine:
        run["partitions"] = _picked(engine, "classes", "positive")
    run |= {name: state[name] for name in ("evaluation", "cooldown") if name in state}
    return [_stamped(_engine(each)) for each in engine.get("partitions", [engine])], _stamped(run)


def _stamped(states: dict[str, State]) -> Snapshot:
    return {name: Stored(1, state) for name, state in states.items()}


def _picked(state: State, *keys: str) -> State:
    return {key: state[key] for key in keys}


def _engine(state: State) -> dict[str, State]:
    parts = {"records": _picked(state, "records", "label"), **_picked(state, "intake", "windows", "encoder")}
    if state["predict"]:
        predict = _Predict(state["predict"], len(state["encoder"]["layout"])).components()
        parts |= {f"predict/{name}": part for name, part in predict.items()}
    if anomaly := state["anomaly"]:
        parts["anomaly"] = anomaly | {"join": anomaly["join"] and _join(anomaly["join"])}
    if state["clusters"]:
        parts["clusters"] = state["clusters"]
    return parts


def _join(state: State) -> State:
    held = state["holdback"]
    labels, clock = held["answers"].astype(np.float64), float(held["clock"][0])
    return state | {"holdback": _picked(held, "serials", "times") | {"labels": labels, "clock": clock}}


class _Predict:
    """Format 1 made and widened an array only when it was next used, so some are absent or narrow."""

    def __init__(self, state: State, features: int) -> None:
        self._state, self._stage, self._features = state, state["stage"], features
        self._receipts = self._stage["receipts"]
        self._is_numeric = self._stage["settings"]["task"] == "regression"
        self._classes = len(self._stage.get("codes", ()))

    def components(self) -> dict[str, State]:
        stage, history = self._stage, self._stage["history"]
        parts = {
            "shape": stage["settings"],
            "join": _join(self._state["join"]),
            "pending": {
                "scored": self._receipts["issued"],
                "serials": self._receipts["serials"],
                "features": self._pending("values", np.float64, self._features, fill=np.nan),
            },
            "history": {
                "learnt": history["learnt"],
                "trained_at": np.array(history["trained_at"], np.int64),
                "values": self._widened(history["values"]),
                "targets": history["labels"].astype(np.float64),
            },
            "drift": stage["drift"],
        }
        parts |= self._regression() if self._is_numeric else self._classification()
        return parts | {f"model/{name}": part for name, part in self._model().items()}

    def _classification(self) -> dict[str, State]:
        state, stage = self._state, self._stage
        decisions = [
            self._pending("guesses", np.int16, 3, fill=-1),
            self._pending("truth", np.int16, fill=-1),
        ]
        parts = {
            "classes": {"codes": np.array(stage["codes"], np.int64)},
            "warm start": state["warm_start"] or {},
            "label checks": state["checks"],
            "decisions": {
                "counts": stage["tally"]["counts"],
                "latest": int(stage["tally"]["latest"][0]),
                "probabilities": self._pending("probabilities", np.float32, self._classes),
                "decisions": np.column_stack(decisions),
            },
        }
        return parts | ({"query": state["asker"]} if state["asker"] else {})

    def _regression(self) -> dict[str, State]:
        estimates = np.column_stack([self._pending(name, np.float64, fill=np.nan) for name in _ESTIMATES])
        return {"intervals": _picked(self._stage, "tally", "errors") | {"estimates": estimates}}

    def _model(self) -> dict[str, State]:
        method, parts = self._stage["method"], {}
        if self._state.get("warm_start"):
            pending = self._pending("voices", np.float32, len(method["weights"]), self._classes)
            parts["mixture/method"] = _picked(method, "panel", "weights", "labels") | {"pending": pending}
            parts["mixture/recent"] = self._recent()
            method = method["own"]
        if "stack" in method:
            return parts | self._classifier(method)
        if "blend" in method:
            return self._regressor(method)
        return parts | self._named(method)

    def _classifier(self, method: State) -> dict[str, State]:
        stack, experts = method["stack"], dict(method["experts"])
        logs = self._pending("logs", np.float32, len(stack["names"]), self._classes)
        by_name = zip(stack["names"], stack["weights"].tolist(), stack["squares"].tolist(), strict=True)
        stacker = {
            "experts": {
                name: {"weight": weight, "square": square, "logs": logs[:, at]}
                for at, (name, weight, square) in enumerate(by_name)
            },
            "noise": stack["noise"],
            "classes": self._pending("classes", np.int16),
        }
        if not self._stage["history"]["learnt"]:
            return {"stacker": stacker}  # the experts are as new
        trees, exemplars = experts.pop("trees"), method["exemplars"]
        live = trees["live"]
        shares = (
            live["shares"] if trees["grown"] else np.zeros((*live["sizes"].shape, 16 * self._classes), "f4")
        )
        importance = grown(trees["importance"], (self._features,))
        return {
            "scaler": method["scaler"],
            "exemplars": {"values": self._widened(exemplars["values"]), "labels": exemplars["labels"]},
            "trees": _picked(trees, "grown", "forest")
            | live
            | {"shares": shares, "importance": importance, "classes": self._classes},
            "linear": experts.pop("linear") | {"classes": self._classes},
            "neighbours": experts.pop("neighbours"),
            "sequence": experts.pop("sequence"),
            "stacker": stacker,
            **{f"members/{name}": window for name, window in experts.items()},
        }

    def _regressor(self, method: State) -> dict[str, State]:
        if not self._stage["history"]["learnt"]:
            return {}
        names = [*_REGRESSION_EXPERTS, *method["windows"]]
        pending = self._pending("opinions", np.float64, len(names), fill=np.nan)
        return {
            "origin": _picked(method, "origin", "last"),
            "scaler": method["scaler"],
            "curves": {"weights": method["curves"]["weights"], "variances": method["curves"]["doubts"]},
            "blend": method["blend"] | {"names": names, "pending": pending},
            **{f"forests/{name}": forest for name, forest in method["forests"].items()},
            **{f"members/{name}": window for name, window in method["windows"].items()},
        }

    def _named(self, method: State) -> dict[str, State]:
        method, settings = dict(method), self._stage["settings"]
        if "window" in method:
            places = max(len(settings["members"]), 1) * (
                1 if settings["method"] == "single" else settings["window"]
            )
            method["favoured"] = self._pending(
                "favoured", np.float64 if self._is_numeric else np.int16, places
            )
        if "counts" in method:
            method["counts"] = grown(method["counts"], (self._classes,))
        refits = "window" not in method or "chunk" in method  # the two-view methods, and bgcm
        return {"method": method} | ({"recent": self._recent()} if refits else {})

    def _recent(self) -> State:
        """A copy, since a warm start and its own method shared one."""
        recent: State = self._stage["recent"]
        return recent | {"values": self._widened(recent["values"]).copy(), "labels": recent["labels"].copy()}

    def _pending(self, name: str, dtype: type, *shape: int, fill: float = 0) -> NDArray[Any]:
        whole, columns = (len(self._receipts["serials"]), *shape), self._receipts["columns"]
        return grown(columns[name], whole, fill) if name in columns else np.full(whole, fill, dtype)

    def _widened(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return grown(values, (len(values), self._features), np.nan)
