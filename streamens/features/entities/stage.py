"""Entity features. They start only once past records show an entity or free text, so others pay nothing."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np

from streamens.arrays import Bytes, Flags, Floats, Ints, Singles, copy_row, grown
from streamens.compiled.bound import Call, bound, call_all
from streamens.compiled.kernel import bare
from streamens.features.entities.sightings import Due, Expected, Sightings
from streamens.features.entities.table import MOST_NUMBERS, OF_ENTITY, OF_NUMBER, EntityHistory, Visits
from streamens.features.focus import focus_of, follow_mean
from streamens.features.matrix import Features, Schema
from streamens.features.texts import TEXT_BYTES
from streamens.features.work import EntityRows, Work
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import COUNTED, NO_SLOT, SCORE, SELF_CONTAINED, Operations
from streamens.stream.pending import Pending, PendingColumn

WIDE = 100  # values that make a category an entity
MOST_FIELDS = 16
LONGEST_RUN = 8192  # operations; bounds the memory that a run takes
_NO_CODES, _NO_TEXT = np.empty((0, 0)), np.empty((0, 0), np.uint8)


class EntityFeatures:
    """`named` are fields to follow from their first value. With `finds`, it takes on others by itself."""

    def __init__(self, pending: Pending, finds: bool, named: Collection[str] = ()) -> None:
        self.fields: tuple[int, ...] = ()  # the columns that are entities
        self.has_text = False
        self.history = EntityHistory()
        self._pending, self._finds, self._named = pending, finds, named
        self._since = 0  # the serial of the first record that it has seen
        self._expected = Expected()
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
        self._visited = np.array(self.fields, np.int64), np.array(self._schema.compared, np.int64)
        self._kept["history"].grow(len(self.fields), OF_ENTITY + OF_NUMBER * len(self._schema.compared))
        return self._schema

    def forget_labels(self) -> None:
        self._mean[:] = 0
        self.history.forget_labels()

    def score(self, work: Work) -> Work:
        """Each record as if it came next. Changes nothing, but for sightings that a batch has reached."""
        if self._expected:
            self._see(self._expected.before(work.at(slice(1)), self._schema.layout, self.fields))
        return self._described(work, learns=False)

    @property
    def names(self) -> list[str]:
        return [self._schema.layout[at].name for at in self.fields]

    def expect(self, sightings: Sightings) -> None:
        """Call it before the batch is encoded, and `catch_up` after its last run."""
        self._expected.begin(sightings, self._schema.layout)

    def see(self, sightings: Sightings) -> None:
        """Between batches."""
        self.expect(sightings)
        self.catch_up()

    def catch_up(self) -> None:
        if self._expected:
            self._see(self._expected.rest(self._schema.layout, self.fields, self._pending.scored))

    def _see(self, due: Due) -> None:
        if due.codes.size:
            self.history.visit(self._visits_of(due), learns=True)

    def _visits_of(self, due: Due) -> Visits:
        count = len(due.times)
        numbers, no_label = np.full((count, len(self._schema.compared)), np.nan), np.full(count, np.nan)
        flags = np.ones(count, np.bool_), np.zeros(count, np.bool_)
        return Visits(due.codes, numbers, due.times, no_label, no_label, no_label, *flags)

    def _visit_among(self, visits: Visits, due: Due, own_history: Singles, own_notes: Bytes) -> None:
        pairs = zip(visits, self._visits_of(due), strict=True)
        history, notes = self.history.visit(
            Visits._make(np.insert(own, due.steps, others, axis=0) for own, others in pairs), learns=True
        )
        is_own = np.insert(np.ones(len(visits.times), np.bool_), due.steps, False)
        own_history[:], own_notes[:] = history[is_own], notes[is_own]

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

    def is_idle(self, features: Features) -> bool:
        """Whether it neither runs, nor could be started by these records or by any before them."""
        if self.is_running or self._expected or features.text is not None or features.codes is not None:
            return False
        return not self._narrow or all(
            len(features.layout[at].categories or ()) <= WIDE for at in self._narrow
        )

    def bind(self, work: Work, learns: bool, due: Due | None = None) -> tuple[Work, list[Call]]:
        """The work with room for its entities' features, and the calls that fill it."""
        if not self.is_running:
            return work, []
        operations, (_, _, own_codes, own_text), count = work.operations, work.given, len(work.operations)
        given = _NO_CODES if own_codes is None else own_codes, _NO_TEXT if own_text is None else own_text
        codes = np.empty((count, work.values.shape[1]))
        text = np.zeros((count, TEXT_BYTES * self.has_text), np.uint8)
        slots, visits = np.empty(count, np.int64), Visits.empty(count, *map(len, self._visited))
        history, notes, visiting = self.history.bind(visits, learns)
        since = self._since if learns else checks.MOST_COUNTED  # so that nothing is kept
        kept, focus = self._kept["codes"].values, self._schema.focus.codes
        calls = [
            bound(
                _gather, operations, since, work.values, *given, self._categories, kept, slots, codes, text
            ),
            bound(_visits, operations, slots, codes, *self._visited, focus, self._mean, visits),
            *([partial(self._visit_among, visits, due, history, notes)] if due else visiting),
        ]
        if learns:
            calls.append(partial(self._kept["history"].exchange, slots, visits.is_record, history))
            calls.append(partial(self._kept["text"].exchange, slots, visits.is_record, text))
        return work._replace(entities=EntityRows(codes, text, history, notes)), calls

    def _described(self, work: Work, learns: bool) -> Work:
        due = (
            self._expected.before(work, self._schema.layout, self.fields)
            if learns and self._expected
            else None
        )
        work, calls = self.bind(work, learns, due)
        call_all(calls)
        if work.recalled and work.entities:
            names = ([self._schema.layout[at].name for at in each] for each in self._visited)
            work.recalled.at(work.operations["row"]).fill(work.entities.history, *names)
        return work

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


@bare
def _gather(
    operations: Operations,
    since: int,
    values: Floats,
    own_codes: Floats,
    own_text: Bytes,
    categories: Ints,
    kept: Floats,
    slots: Ints,
    codes: Floats,
    text: Bytes,
) -> None:
    """Fills in the last three. A record's own codes are kept, and its label finds them again."""
    for step in range(len(operations)):
        operation = operations[step]
        row, is_score = operation["row"], operation["kind"] == SCORE
        slot = slots[step] = NO_SLOT if operation["serial"] < since else operation["slot"]
        is_given = is_score or operation["serial"] == SELF_CONTAINED
        copy_row(own_codes if is_given and len(own_codes) else values, row, codes, step)
        if is_given and len(own_text) and text.shape[1]:
            copy_row(own_text, row, text, step)
        for place in range(0 if slot == NO_SLOT else len(categories)):
            if is_score:
                kept[slot, place] = codes[step, categories[place]]
            else:
                codes[step, categories[place]] = kept[slot, place]


@bare
def _visits(
    operations: Operations,
    slots: Ints,
    codes: Floats,
    fields: Ints,
    compared: Ints,
    focus: Flags,
    mean: Floats,
    out: Visits,
) -> None:
    for step in range(len(operations)):
        operation = operations[step]
        for place in range(len(fields)):
            out.codes[step, place] = codes[step, fields[place]]
        for place in range(len(compared)):
            out.numbers[step, place] = codes[step, compared[place]]
        target, replaced = focus_of(focus, operation) if operation["effects"] & COUNTED else (np.nan, np.nan)
        out.targets[step], out.replaced[step] = target, replaced
        out.priors[step] = follow_mean(mean, target, replaced)
        out.times[step] = 0 if operation["time"] == -np.inf else operation["time"]
        out.is_record[step] = operation["kind"] == SCORE
        out.is_new[step] = out.is_record[step] or slots[step] == NO_SLOT


def without_entities(work: Work, schema: Schema) -> EntityRows:
    """Rows in which nothing is known beyond the records' own values."""
    count, features = len(work.operations), OF_ENTITY + OF_NUMBER * len(schema.compared)
    return EntityRows(
        work.values[work.operations["row"]],
        np.zeros((count, TEXT_BYTES * schema.has_text), np.uint8),
        np.full((count, len(schema.entities), features), np.nan, np.float32),
        np.zeros((count, len(schema.entities), 3), np.uint8),
    )
