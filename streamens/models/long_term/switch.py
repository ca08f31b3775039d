"""When the long memory runs: only once past records show a need, so that other streams pay nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats, grown
from streamens.config.schema import Config
from streamens.features.matrix import Features, Schema
from streamens.models.history import History
from streamens.models.long_term.blend import SPARSE, STACK, TREES
from streamens.models.long_term.memory import LongMemory
from streamens.models.long_term.recalled import Recalled
from streamens.models.long_term.trace import Records, Tracer
from streamens.models.model import ModelBatch
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import LEARN, SCORE, SELF_CONTAINED, Operations, learning
from streamens.stream.parsing.keys import key_of
from streamens.stream.pending import Pending

WIDE = 100  # values that make a category an entity
MOST_FIELDS = 16
RARE, COMMON = 0.03, 0.1  # shares of the labels at which a class starts the memory, and ends it
FEWEST_LABELS = 256
LONGEST_RUN = 8192  # operations; bounds the memory that a run takes


class MemorySwitch:
    """Starts it for an entity, free text or a rare class, just after the event that shows one."""

    def __init__(self, config: Config, pending: Pending) -> None:
        self._seed, self._pending, self._has_time = config.seed, pending, config.time is not None
        self._is_numeric, positive = config.predict.is_regression, config.predict.positive
        self._focus_key = None if positive is None else key_of(positive)  # by default, the first class
        self._counts = [0, 0]  # the labels reviewed, and those of the focus
        self._memory: LongMemory | None = None

    def grow(self, schema: Schema) -> None:
        self._schema, memory = schema, self._memory
        key = self._focus_key or next(iter(schema.classes), None)
        self._focus = schema.classes.index(key) if key in schema.classes else -1
        fields = memory.fields if memory else []
        narrow = [at for at in np.flatnonzero(schema.is_category).tolist() if at not in fields]
        self._narrow = [at for at in narrow if not schema.layout[at].from_time and len(fields) < MOST_FIELDS]
        if memory:
            memory.grow(schema, self._focus)

    def score(
        self,
        operations: Operations,
        features: Features,
        seconds: Floats,
        out: NDArray[Any],
        tracer: Tracer | None,
    ) -> None:
        if self._memory:
            times = (
                np.nan_to_num(seconds) if self._has_time else np.full(len(out), 1.0 * self._pending.scored)
            )
            for start in range(0, len(operations), LONGEST_RUN):
                run = slice(start, start + LONGEST_RUN)
                records = self._records(operations[run], features.values, features, times[run])
                self._memory.run(operations[run], records, out[run], learns=False, tracer=tracer)
                if tracer:
                    tracer.end_run(run.stop)

    def advance(
        self,
        batch: ModelBatch,
        given: Features,
        seconds: Floats,
        out: NDArray[Any],
        tracer: Tracer | None,
        recalled: Recalled | None,
    ) -> None:
        """`given` are the batch's first rows, as the encoder gave them, and `seconds` its records' times."""
        operations = batch.operations
        if not (self._memory or self._narrow or given.text is not None or operations["fresh"].any()):
            return
        times, start = self._times(operations, seconds), 0
        while start < len(operations):
            run = operations[start : start + LONGEST_RUN]
            stop = start + self._steps_to_change(run, batch.values, given)
            if memory := self._memory:
                records = self._records(operations[start:stop], batch.values, given, times[start:stop])
                if recalled:
                    own = recalled.at(operations["row"][start:stop])
                    records = records._replace(times=own.times, recalled=own)
                memory.run(operations[start:stop], records, out[start:stop], learns=True, tracer=tracer)
                if memory.labels == memory.next_fit:
                    memory.refit()
            if tracer:
                tracer.end_run(stop)
            self._review(operations[stop - 1], batch, given)
            start = stop

    def _times(self, operations: Operations, seconds: Floats) -> Floats:
        """The stream's time at each record. Without a time field, it counts records."""
        if not self._has_time:
            return np.asarray(operations["scored"], np.float64)
        times, is_score = np.full(len(operations), np.nan), operations["kind"] == SCORE
        times[is_score] = np.nan_to_num(seconds[operations["row"][is_score]])
        return times

    def _records(self, operations: Operations, values: Floats, given: Features, times: Floats) -> Records:
        rows = operations["row"]
        own = values[rows]
        steps = np.flatnonzero((operations["kind"] == SCORE) | (operations["serial"] == SELF_CONTAINED))
        if given.codes is not None:
            own[steps] = given.codes[rows[steps]]
        text = np.zeros((len(rows), 0), np.uint8)
        if given.text is not None and self._memory and self._memory.has_text:
            text = grown(text, (len(rows), given.text.shape[1]))
            text[steps] = given.text[rows[steps]]
        return Records(own, text, times.copy())

    def _steps_to_change(self, operations: Operations, values: Floats, given: Features) -> int:
        """How many of the operations to take before the next review."""
        memory, rows = self._memory, operations["row"]
        ends = np.zeros(len(rows), np.bool_) if self._has_entities else operations["fresh"] > 0
        if self._narrow:
            ends |= (values[rows[:, None], self._narrow] >= WIDE).any(axis=1)
        if given.text is not None and not (memory and memory.has_text):
            ends |= (rows < len(given.text)) & (given.text[rows % len(given.text), 0] > 0)
        if memory:
            ends |= memory.labels + np.cumsum(operations["kind"] == LEARN) == memory.next_fit
        ends[-1] = True
        return int(ends.argmax()) + 1

    @property
    def _has_entities(self) -> bool:
        return self._memory is not None and bool(self._memory.fields or self._memory.has_text)

    def _review(self, operation: np.void, batch: ModelBatch, given: Features) -> None:
        row, memory = operation["row"], self._memory
        fields, had_text = (memory.fields, memory.has_text) if memory else ([], False)
        wide = [at for at in self._narrow if batch.values[row, at] >= WIDE]
        has_text = had_text or (given.text is not None and row < len(given.text) and bool(given.text[row, 0]))
        is_reviewed = operation["fresh"] and not self._has_entities
        share = self._rarer_share(batch.history.at(operation)) if is_reviewed else None
        if memory and (wide or has_text != had_text):
            memory.fields, memory.has_text = (fields + wide)[:MOST_FIELDS], has_text
            self.grow(self._schema)
        elif not memory and (wide or has_text or (share and share < RARE)):
            scored = int(operation["scored"] + (operation["kind"] == SCORE))
            self._start(wide[:MOST_FIELDS], has_text, scored, batch.history.at(operation))
        elif share and share > COMMON:
            self._memory = None

    def start_again(self, scored: int, history: History) -> None:
        """Forget all but the history. So many records have been scored."""
        if memory := self._memory:
            self._start(memory.fields, memory.has_text, scored, history)

    def _rarer_share(self, history: History) -> float | None:
        """Of the focus or of the rest, among all the labels so far."""
        self._counts[0] += history.fresh
        self._counts[1] += int(np.count_nonzero(history.targets[-history.fresh :] == self._focus))
        labels, focus = self._counts
        return None if self._is_numeric or labels < FEWEST_LABELS else min(focus, labels - focus) / labels

    def _start(self, fields: list[int], has_text: bool, scored: int, history: History) -> None:
        """It begins by learning the latest labelled examples."""
        self._memory = memory = LongMemory(self._seed, self._pending, self._is_numeric, scored)
        memory.fields, memory.has_text = fields, has_text
        self.grow(self._schema)
        if count := len(history.targets):
            operations = learning(history.targets, scored)
            records = Records(history.values.copy(), np.zeros((count, 0), np.uint8), np.full(count, np.nan))
            memory.run(operations, records, np.ones((count, self._schema.outputs)), learns=True, tracer=None)
            if memory.labels >= memory.next_fit:
                memory.refit()

    def weights(self) -> dict[str, float]:
        names = {"stack": STACK, "sparse linear": SPARSE, "boosted trees": TREES}
        return {name: float(self._memory.blend.weights[at]) for name, at in names.items() if self._memory}

    def over_cap(self) -> dict[str, int]:
        return {"entities": self._memory.history.evicted} if self._memory else {}

    def state(self) -> State:
        memory = self._memory and self._memory.state()
        return {
            "focus": self._focus_key,
            "counts": np.array(self._counts),
            "memory": memory,
        }

    def restore(self, state: State) -> None:
        """A memory keeps the focus that it has learnt, even if `predict.positive` has changed."""
        if state["memory"] or state["focus"] == self._focus_key:
            self._focus_key = state["focus"] and str(state["focus"])
            self._counts = checks.indices(state, "counts", 2, below=checks.MOST_COUNTED).tolist()
        self.grow(self._schema)
        if state["memory"]:
            self._memory = LongMemory(self._seed, self._pending, self._is_numeric, 0)
            self._memory.restore(state["memory"], self._schema, self._focus)
            self.grow(self._schema)
