"""Entity features. They start only once past records show an entity or free text, so others pay nothing."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats, grown
from streamens.features.entities.table import MOST_NUMBERS, OF_ENTITY, OF_NUMBER, EntityHistory, Visits
from streamens.features.focus import follow_mean
from streamens.features.matrix import Schema
from streamens.features.texts import TEXT_BYTES
from streamens.features.work import EntityRows, Work
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import COUNTED, NO_SLOT, SCORE, SELF_CONTAINED, having
from streamens.stream.pending import Pending, PendingColumn

WIDE = 100  # values that make a category an entity
MOST_FIELDS = 16
LONGEST_RUN = 8192  # operations; bounds the memory that a run takes


class EntityFeatures:
    """`named` are fields to follow from their first value. With `finds`, it takes on others by itself."""

    def __init__(self, pending: Pending, finds: bool, named: Collection[str] = ()) -> None:
        self.fields: tuple[int, ...] = ()  # the columns that are entities
        self.has_text = False
        self.history = EntityHistory()
        self._pending, self._finds, self._named = pending, finds, named
        self._since = 0  # the serial of the first record that it has seen
        self._mean = np.zeros(2)  # of the labels, and how many it rests on
        self._kept = {
            "codes": PendingColumn(pending, "codes", np.float64, 0, fill=np.nan),
            "text": PendingColumn(pending, "text", np.uint8, 0),
            "history": PendingColumn(pending, "history", np.float32, 0, 0, fill=np.nan),
        }

    @property
    def is_running(self) -> bool:
        return bool(self.fields or self.has_text)

    def grow(self, schema: Schema) -> Schema:
        """Gives the schema with its entities."""
        layout, self._categories = schema.layout, np.flatnonzero(schema.is_category)
        others = [
            at for at in self._categories.tolist() if at not in self.fields and not layout[at].from_time
        ]
        if named := tuple(at for at in others if layout[at].name in self._named):
            self._since = self._since if self.is_running else self._pending.scored
            self.fields += named
        self._narrow = [
            at for at in others if at not in self.fields and self._finds and len(self.fields) < MOST_FIELDS
        ]
        numbers = (at for at, each in enumerate(layout) if each.categories is None and not each.from_time)
        self._schema = schema._replace(
            entities=self.fields, compared=(*numbers,)[:MOST_NUMBERS], has_text=self.has_text
        )
        self._kept["codes"].grow(len(self._categories) * self.is_running)
        self._kept["text"].grow(TEXT_BYTES * self.has_text)
        self._kept["history"].grow(len(self.fields), OF_ENTITY + OF_NUMBER * len(self._schema.compared))
        return self._schema

    def forget_labels(self) -> None:
        self._mean[:] = 0
        self.history.forget_labels()

    def score(self, work: Work) -> Work:
        """Each record as if it came next. Changes nothing."""
        return self._described(work, learns=False)

    def runs(self, work: Work) -> Iterator[Work]:
        """The work with its entities' features. A new one counts from just after the event that shows it."""
        rest: Work | None = work
        while rest and len(rest.operations):
            count, is_change = self._steps_to_change(rest)
            run, rest = rest.split(count)
            yield self._described(run, learns=True)
            if is_change:
                self._take_on(run)

    def _steps_to_change(self, work: Work) -> tuple[int, bool]:
        text, operations = work.given.text, work.operations
        count = min(len(operations), LONGEST_RUN) if self.is_running else len(operations)
        awaits_text = self._finds and text is not None and not self.has_text
        if not (self._narrow or awaits_text):
            return count, False
        rows = operations["row"][:count]
        shows = (work.values[rows[:, None], self._narrow] >= WIDE).any(axis=1)
        if awaits_text and text is not None and len(text):
            shows |= (rows < len(text)) & (text[rows % len(text), 0] > 0)
        return (int(shows.argmax()) + 1, True) if shows.any() else (count, False)

    def _take_on(self, work: Work) -> None:
        last, text = work.operations[-1], work.given.text
        if not self.is_running:
            self._since = int(last["scored"] + (last["kind"] == SCORE))
        wide = [at for at in self._narrow if work.values[last["row"], at] >= WIDE]
        self.fields += tuple(wide[: MOST_FIELDS - len(self.fields)])
        self.has_text |= text is not None and last["row"] < len(text) and bool(text[last["row"], 0])
        self.grow(self._schema)

    def _described(self, work: Work, learns: bool) -> Work:
        if not self.is_running:
            return work
        operations, given, schema = work.operations, work.given, self._schema
        rows, is_score = operations["row"], operations["kind"] == SCORE
        slots = np.where(operations["serial"] < self._since, NO_SLOT, operations["slot"])

        def kept(name: str, own: NDArray[Any]) -> NDArray[Any]:
            if learns:
                self._kept[name].exchange(slots, is_score, own)
            return own

        codes, text = work.values[rows], np.zeros((len(rows), TEXT_BYTES * self.has_text), np.uint8)
        steps = np.flatnonzero(is_score | (operations["serial"] == SELF_CONTAINED))
        if given.codes is not None:
            codes[steps] = given.codes[rows[steps]]
        if given.text is not None and self.has_text:
            text[steps] = given.text[rows[steps]]
        codes[:, self._categories] = kept("codes", codes.take(self._categories, axis=1))

        targets, replaced = schema.focus.of(operations, having(operations, COUNTED))
        visits = Visits(
            codes=codes.take(np.array(self.fields, np.int64), axis=1),
            numbers=codes.take(np.array(schema.compared, np.int64), axis=1),
            times=np.nan_to_num(operations["time"], nan=np.nan, neginf=0),
            targets=targets,
            replaced=replaced,
            priors=follow_mean(self._mean, targets, replaced),
            is_record=is_score,
            is_new=is_score | (slots == NO_SLOT),
        )
        history, notes = self.history.visit(visits, learns)
        kept("history", history)
        if work.recalled:
            names = ([schema.layout[at].name for at in each] for each in (self.fields, schema.compared))
            work.recalled.at(rows).fill(history, *names)
        return work._replace(entities=EntityRows(codes, kept("text", text), history, notes))

    def over_cap(self) -> dict[str, int]:
        return {"entities": self.history.evicted} if self.is_running else {}

    def state(self) -> State:
        if not self.is_running:
            return {}
        return {
            "fields": list(self.fields),
            "has_text": self.has_text,
            "since": self._since,
            "mean": self._mean,
            "history": self.history.state(),
            "pending": {name: column.stored() for name, column in self._kept.items()},
        }

    def restore(self, state: State) -> None:
        if not state:
            return
        self.fields, self.has_text = tuple(map(int, state["fields"])), bool(state["has_text"])
        if not {*self.fields} <= {*self._categories.tolist()}:
            raise ValueError("an entity is no category")
        for column in self._kept.values():  # a field that is newly named comes after the stored ones
            column.values = column.values[:, :0]
        self.grow(self._schema)
        self._since, self._mean = checks.count(state, "since"), checks.array(state, "mean", np.float64, 2)
        self.history.restore(state["history"])
        stored: Floats = state["pending"]["history"]
        widened = grown(stored, (len(stored), *self._kept["history"].values.shape[1:]), np.nan)
        for name, column in self._kept.items():
            column.restore(state["pending"] | {"history": widened}, name)


def without_entities(work: Work, schema: Schema) -> EntityRows:
    """Rows in which nothing is known beyond the records' own values."""
    count, features = len(work.operations), OF_ENTITY + OF_NUMBER * len(schema.compared)
    return EntityRows(
        work.values[work.operations["row"]],
        np.zeros((count, TEXT_BYTES * schema.has_text), np.uint8),
        np.full((count, len(schema.entities), features), np.nan, np.float32),
        np.zeros((count, len(schema.entities), 3), np.uint8),
    )
