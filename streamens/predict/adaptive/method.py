"""The experts and the stacker, put together."""

import numpy as np
from numpy.typing import NDArray

from streamens.config.predict import PredictSettings
from streamens.predict.adaptive.exemplars import renewed
from streamens.predict.adaptive.expert import Expert, Run, Training
from streamens.predict.adaptive.linear import Linear
from streamens.predict.adaptive.members import MemberExpert
from streamens.predict.adaptive.neighbours import Neighbours
from streamens.predict.adaptive.scaling import Scaler
from streamens.predict.adaptive.sequence import Sequence
from streamens.predict.adaptive.stacker import FIRST_NOISE, Said, Stack, stack_run
from streamens.predict.adaptive.trees import LiveTrees
from streamens.predict.history import Chunk, History
from streamens.predict.members.registry import chosen_kinds
from streamens.predict.method import Method, Steps
from streamens.records.receipts import Receipts
from streamens.state import State

MOST_WEIGHT = 4.0  # on a stream with no errors, weights would otherwise grow for ever
FIRST_WEIGHTS = {"last label": 0.0, "class shares": 0.0}  # every other expert starts with an even share


class Adaptive(Method[Steps]):
    """Live trees, linear models, neighbours and the order of labels, stacked.

    The experts learn from each label on their own. The stacker learns from what they said when the record
    was scored, so an expert that is only good with prompt labels fades by itself when labels are late.
    """

    def __init__(self, settings: PredictSettings, seed: int, receipts: Receipts) -> None:
        self._seed = seed
        self._receipts = receipts
        self._scaler = Scaler()
        self._exemplars = Chunk(np.empty((0, 0)), np.empty(0, np.int64), np.empty(0, np.bool_), 0)
        self._trees = LiveTrees(settings.window)
        self._experts: dict[str, Expert] = {
            "trees": self._trees,
            "linear": Linear(),
            "neighbours": Neighbours(self._scaler, self._trees),
            "sequence": Sequence(),
        }
        for name, kind in chosen_kinds(settings).items():
            self._experts[name] = MemberExpert(name, kind, settings.window, seed)
        self._names = [name for expert in self._experts.values() for name in expert.names]

        even = 1 / (len(self._names) - len(FIRST_WEIGHTS))
        names = np.array(self._names)
        self._stack = Stack(
            weights=np.array([FIRST_WEIGHTS.get(name, even) for name in self._names]),
            squares=np.zeros(len(names)),
            least=np.where(names == "class shares", -1.0, 0.0),
            most=np.where((names == "last label") & (not settings.last_label), 0.0, MOST_WEIGHT),
            noise=np.array(FIRST_NOISE),
        )

    def run(self, steps: Steps) -> None:
        slots, row = steps.records()
        run = Run(steps, slots, row, self._scaler.scale(steps.values, slots, steps.is_category))
        shape = len(self._names), steps.classes
        opinions = np.full((len(slots), *shape), 1 / steps.classes, dtype=np.float32)
        first = 0
        for expert in self._experts.values():
            expert.run(run, opinions, first)
            first += len(expert.names)
        said = Said(
            self._receipts.column("logs", np.float32, *shape), self._receipts.column("classes", np.int16)
        )
        stack_run(self._stack, said, steps, row, opinions)

    def train(self, history: History) -> None:
        random = np.random.default_rng([self._seed, history.learnt])
        fresh = history.latest(history.fresh)
        is_routine = self._trees.is_routine(fresh)
        if not is_routine:
            self._scaler.learn(fresh)
            self._exemplars = renewed(self._exemplars, fresh, random)
        for expert in self._experts.values():
            expert.train(Training(history, self._exemplars, random, is_routine))

    def guesses(self, slots: NDArray[np.int64]) -> dict[str, NDArray[np.int64]]:
        logs, classes = self._receipts["logs"][slots], self._receipts["classes"][slots]
        logs[np.broadcast_to(np.arange(logs.shape[2]) >= classes[:, None, None], logs.shape)] = -np.inf
        favoured = logs.argmax(axis=2)
        return {name: favoured[:, at] for at, name in enumerate(self._names) if name not in FIRST_WEIGHTS}

    def expert_weights(self) -> dict[str, float]:
        return dict(zip(self._names, self._stack.weights.tolist(), strict=True))

    def member_weights(self) -> dict[str, float]:
        return {str(age): weight for age, weight in enumerate(self._trees.chunk_weights().tolist())}

    def state(self) -> State:
        return {
            "scaler": self._scaler.state(),
            "exemplars": self._exemplars._asdict(),
            "experts": {name: expert.state() for name, expert in self._experts.items()},
            "stack": {
                "names": self._names,
                "weights": self._stack.weights,
                "squares": self._stack.squares,
                "noise": self._stack.noise,
            },
        }

    def restore(self, state: State) -> None:
        self._scaler.restore(state["scaler"])
        self._exemplars = Chunk(**state["exemplars"])
        for name, expert in self._experts.items():
            expert.restore(state["experts"][name])
        self._stack.weights[:] = np.minimum(state["stack"]["weights"], self._stack.most)
        self._stack.squares[:] = state["stack"]["squares"]
        self._stack.noise[:] = state["stack"]["noise"]
