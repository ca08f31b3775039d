"""Targets come and go. One that was replaced or retired is not absent."""

from collections import Counter
from collections.abc import Sequence

from streamens.anomaly.labels import Labelled
from streamens.state.state import State

UP = "up"  # Prometheus's own series for each target: 0 if it is dead, and gone if it was retired
HANDOVER, HANDOVER_STEPS = 900.0, 3  # before a target's last value, from which a newcomer is its successor


class Turnover:
    def __init__(self) -> None:
        self._born: dict[str, tuple[float, str]] = {}  # by target: when, and its role; oldest first
        self._successors: dict[str, str] = {}  # by the target that each replaced
        self.keys = 0
        self._by_metric: Counter[str | None] = Counter()
        self._reporting: set[str] = set()  # the targets that have an UP series

    def meet(self, key: Labelled, time: float) -> None:
        """A new key."""
        self.keys += bool(key.labels)
        self._by_metric[key.metric] += bool(key.target)
        self._born.setdefault(key.target, (time, key.role))
        if key.is_scraped and key.metric == UP:
            self._reporting.add(key.target)

    def peers(self, key: Labelled) -> int:
        return self._by_metric[key.metric] - 1

    def first_time(self, otherwise: float) -> float:
        return next(iter(self._born.values()), (otherwise,))[0]

    def is_expected(self, key: Labelled, since: float, step: float, is_absent: bool) -> bool:
        """Whether there is no fault in its having no value. If its target is dead, its UP series says so."""
        if key.target in self._reporting:
            return True
        if not is_absent:
            return False
        born = self._born.get(key.target, (-float("inf"), ""))[0]
        earliest = max(since - max(HANDOVER, HANDOVER_STEPS * step), born + step)
        if (successor := self._successors.get(key.target)) and self._born[successor][0] >= earliest:
            return True
        taken = set(self._successors.values())
        for target, (time, role) in reversed(self._born.items()):
            if not time >= earliest:
                break
            if role == key.role and target not in taken:
                self._successors[key.target] = target
                return True
        return False

    def keep(self, keys: Sequence[Labelled]) -> None:
        """Forget the targets that no key has any longer."""
        self.keys = sum(bool(key.labels) for key in keys)
        self._by_metric = Counter(key.metric for key in keys if key.target)
        targets = {key.target for key in keys}
        self._born = {target: each for target, each in self._born.items() if target in targets}
        self._successors = {
            old: new for old, new in self._successors.items() if {old, new} <= self._born.keys()
        }
        self._reporting = {key.target for key in keys if key.is_scraped and key.metric == UP}

    def state(self) -> State:
        return {
            "born": [[target, *each] for target, each in self._born.items()],
            "successors": [*map(list, self._successors.items())],
        }

    def restore(self, state: State, keys: Sequence[Labelled]) -> None:
        self._born = {target: (float(time), role) for target, time, role in state["born"]}
        self._successors = dict(state["successors"])
        self.keep(keys)
