"""What the models knew of a field, said in the user's terms."""

import math
import re
from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats
from streamens.features.entities import relations, table
from streamens.features.matrix import Schema
from streamens.features.quoting import quoted
from streamens.models.long_term.trace import Trace

MOST_WORDS = 3
UNUSUAL = 2.0  # deviations from an entity's own mean
MANY_PARTNERS = 3.5  # in the last few minutes
SURPRISING = 1.5  # the log of one more than the records that an entity has had for each new partner


class Contribution(NamedTuple):
    field: str | None  # None for free text, whose field is known by its words
    size: float
    remark: str = ""  # to follow the field and its value
    usual: float | None = None
    words: tuple[str, ...] = ()  # the strongest first


class Facts(NamedTuple):
    schema: Schema
    medians: Floats
    trace: Trace | None

    def of(self, field: str | None, size: float, step: int, values: Floats, output: int) -> Contribution:
        size = float(size)
        if field is None:
            return Contribution(None, size, words=self._words(step, output))
        for column, feature in enumerate(self.schema.layout):
            if math.isnan(values[column]):
                continue
            if feature.from_time and feature.name == f"{field}.age":
                return Contribution(field, size, f": {_figure(values[column])} days old")
            if feature.name == field and self.trace and column in self.trace.schema.entities:
                return Contribution(
                    field, size, f": {self._past(step, self.trace.schema.entities.index(column))}"
                )
            if feature.name == field and feature.categories is None:
                return Contribution(field, size, *self._usual(step, column, values[column]))
        return Contribution(field, size)

    def _usual(self, step: int, column: int, value: float) -> tuple[str, float | None]:
        """For the entity whose habit it breaks most, or else for the stream."""
        usual, whose = float(self.medians[column]), ""
        if (trace := self.trace) and trace.schema.entities and column in trace.schema.compared:
            first = table.OF_ENTITY + table.OF_NUMBER * trace.schema.compared.index(column)
            ratios, deviations = trace.inputs.history[step, :, first : first + 2].T
            most = int(np.nan_to_num(np.abs(deviations)).argmax())
            if abs(deviations[most]) > UNUSUAL and ratios[most]:
                usual = float(f"{value / ratios[most]:.6g}")
                whose = f" for this {quoted(self.schema.layout[trace.schema.entities[most]].name)}"
        return ("", None) if math.isnan(usual) else (f", usually {_figure(usual)}{whose}", usual)

    def _past(self, step: int, entity: int) -> str:
        assert self.trace
        past, focus = self.trace.inputs.history[step, entity], self.trace.schema.focus
        labels, hits = (
            int(min(past[table.LABELS], table.LATEST)),
            int(self.trace.rows.notes[step, entity, table.LATEST_LABELS]),
        )
        if labels and self.schema.is_numeric:
            return f"its last label was {_figure(past[table.LAST_LABEL])}"
        if hits or (labels and not focus.classes[self.trace.parts.outputs[step]] and self._is_plain(past)):
            name = " or ".join(map(quoted, focus.names[:MOST_WORDS]))
            if labels == 1:
                return f"its only label was {name if hits else f'not {name}'}"
            count = hits.bit_count()
            return f"{count} of its last {labels} labels {'was' if count == 1 else 'were'} {name}"
        if meeting := self._meeting(step, entity):
            return meeting
        if not self._is_plain(past):
            column = self.trace.schema.compared[int(self._unrest(past).argmax())]
            return f"its {quoted(self.schema.layout[column].name)} has been unusual lately"
        count = int(past[table.COUNT])
        return {0: "not seen before", 1: "seen once before"}.get(count, f"seen {count:,} times before")

    def _meeting(self, step: int, entity: int) -> str | None:
        """What is unusual about the other entities that it has met, if anything."""
        assert self.trace
        history, notes = self.trace.inputs.history[step], self.trace.rows.notes[step]
        names = [quoted(self.schema.layout[column].name) for column in self.trace.schema.entities]
        if (partners := history[entity, table.RELATIONS + relations.PARTNERS_LATELY]) >= MANY_PARTNERS:
            return f"{partners:.0f} different {names[notes[entity, table.BUSIEST]]} values on it lately"
        is_new_to = notes[:, table.NEW_TO].astype(np.int64) >> entity & 1
        surprises = np.nan_to_num(history[:, table.RELATIONS + relations.SURPRISE]) * is_new_to
        return f"first time for this {names[surprises.argmax()]}" if surprises.max() >= SURPRISING else None

    def _is_plain(self, past: Floats) -> bool:
        return bool(self._unrest(past).max(initial=0) <= UNUSUAL)

    def _unrest(self, past: Floats) -> Floats:
        return np.nan_to_num(past[table.OF_ENTITY + table.RECENT_DEVIATIONS :: table.OF_NUMBER])

    def _words(self, step: int, output: int) -> tuple[str, ...]:
        assert self.trace
        parts, weights = self.trace.parts, dict[str, float]()
        sizes = parts.sizes[step, len(self.schema.layout) :] * (1 if parts.outputs[step] == output else -1)
        for word in re.finditer(rb"[^\0 ]+", self.trace.rows.text[step].tobytes()):
            text = word[0].decode(errors="ignore")
            text = text.strip(".,;:") or text
            weights[text] = weights.get(text, 0) + float(sizes[word.start() : word.end() + 1].sum())
        best = sorted(weights, key=weights.__getitem__, reverse=True)[:MOST_WORDS]
        return (*best[:1], *(word for word in best[1:] if weights[word] > 0))


def _figure(number: float) -> str:
    return f"{number:.0f}" if 100 <= abs(number) < 1e15 else f"{number:.3g}"
