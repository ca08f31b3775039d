"""Labelled examples, as partitions share them: an Arrow table. docs/sharing.md has its columns."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamens.arrays import Flags, Floats, Ints
from streamens.features import portable
from streamens.features.entities.recalled import RELATED, Recalled, blocks_of
from streamens.features.entities.table import OF_ENTITY, OF_NUMBER, OF_OWN
from streamens.features.matrix import Feature
from streamens.features.work import Work
from streamens.models.long_term.trace import Trace, Tracer
from streamens.stream.operations import COUNTED, LEARN, NOTE, TAUGHT, Operations, having, learning
from streamens.stream.parsing.classes import Classes
from streamens.stream.sampling import uniforms

MOST_A_ROUND = 512  # drawn evenly from all partitions together, and as many again of a rare positive class
CLASS, TARGET, TIME, SPARSE, IS_EXTRA = "class:", "target:", "time:", "sparse:", "extra:"
SHORT_TERM, RECORD, EFFECTS, REPLACED = "short_term:", "record:", "effects:", "replaced:"
ENTITY, RELATIONS, COMPARED = "entity:", "relations:", "compared:"
TYPES = portable.TYPES | {CLASS: pa.string(), REPLACED: pa.string(), IS_EXTRA: pa.bool_()}
TYPES |= {RECORD: pa.int64(), EFFECTS: pa.uint8()}
TYPES |= dict.fromkeys((TARGET, TIME, SPARSE, SHORT_TERM), pa.float64())
TYPES |= {ENTITY: pa.binary(4 * OF_OWN), RELATIONS: pa.binary(4 * (OF_ENTITY - OF_OWN))}
TYPES |= {COMPARED: pa.binary(4 * OF_NUMBER)}
DRAW, IS_POSITIVE = "draw", "positive"  # for sampling; they are not sent


class Offerer(NamedTuple):
    """Makes examples of the labels that a partition has learnt."""

    classes: Classes | None  # None if the labels are numbers
    positive: int  # its code, or negative
    has_time: bool
    seed: int

    def offer(self, work: Work, layout: tuple[Feature, ...], tracer: Tracer) -> Iterator[pa.Table]:
        """Only those that a round could have room for.

        A report counts in its entities' history before its record is old enough to be learnt, so it is
        offered twice, with one effect each time.
        """
        operations = work.operations
        is_example = operations["kind"] == LEARN
        is_positive = (operations["label"] == self.positive) & (self.positive >= 0)
        is_report = is_positive & (operations["kind"] == NOTE) & having(operations, COUNTED)
        steps = np.flatnonzero(is_example | is_report)
        draws = uniforms(np.where(is_report, ~operations["serial"], operations["learnt"]), self.seed)
        is_kept = lowest_draws(draws[steps], MOST_A_ROUND) | lowest_draws(
            np.where(is_positive, draws, np.inf)[steps], 2 * MOST_A_ROUND
        )
        steps = steps[is_kept]
        examples, reports = steps[is_example[steps]], steps[is_report[steps]]
        parts = [(examples[places], at, trace) for places, at, trace in tracer.covering(examples)]
        parts += [(reports, reports, None)] if len(reports) else []
        tables = []
        for chosen, in_trace, trace in parts:
            own = operations[chosen]
            columns = self._labels(own) | {DRAW: draws[chosen], IS_POSITIVE: is_positive[chosen]}
            columns |= {TIME: own["time"].clip(0), RECORD: _keys(own["serial"], work.values[own["row"]])}
            if trace:
                columns |= _remembered(trace, in_trace, layout)
            else:
                codes = work.entities.codes[chosen] if work.entities else work.values[own["row"]]
                columns |= portable.exported(codes, layout)
            if not self.has_time:  # a count of records means nothing elsewhere, but a wait does
                columns[TIME] = -own["wait"].astype(np.float64)
            tables.append(pa.table(columns))
        if len(reports):
            tables = [merged(tables).take(np.argsort(np.concatenate([examples, reports])))]
        yield from tables

    def _labels(self, operations: Operations) -> dict[str, pa.Array]:
        if self.classes is None:
            return {TARGET: pa.array(operations["label"])}
        names = pa.array([*self.classes.names, None], pa.string())
        codes = {
            CLASS: operations["label"],
            REPLACED: np.nan_to_num(operations["replaced"], nan=len(names) - 1),
        }
        columns = {name: names.take(each.astype(np.int64)) for name, each in codes.items()}
        return columns | {EFFECTS: pa.array(operations["effects"] & (COUNTED | TAUGHT))}


def _keys(serials: Ints, values: Floats) -> Ints:
    """Partitions count their records alike, so the values go into a record's key as well."""
    bits = np.bitwise_xor.reduce(np.nan_to_num(values).view(np.int64), axis=1)
    return np.asarray((bits ^ serials) | np.iinfo(np.int64).min)


def _remembered(trace: Trace, steps: Ints, layout: tuple[Feature, ...]) -> dict[str, pa.Array]:
    rows, schema = trace.rows, trace.schema
    columns = portable.exported(rows.codes[steps], layout) | portable.exported_text(rows.text[steps])
    columns |= {SPARSE: trace.inputs.sparse[steps].astype(np.float64), SHORT_TERM: trace.short_term[steps]}
    names = ([layout[at].name for at in each] for each in (schema.entities, schema.compared))
    for block, features in blocks_of(trace.inputs.history[steps], *names).items():
        kind = ENTITY if len(block) == 1 else RELATIONS if block[1] == RELATED else COMPARED
        data = pa.py_buffer(features.astype("<f4").tobytes())
        columns[kind + json.dumps(block)] = pa.Array.from_buffers(TYPES[kind], len(steps), [None, data])
    return columns


def lowest_draws(draws: Floats, count: int) -> Flags:
    """The lowest, but never an infinite one."""
    bound = np.partition(draws, count)[count] if count < len(draws) else np.inf
    return np.asarray(draws < bound)


def merged(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


def operations_in(examples: pa.Table, classes: Classes | None, scored: int) -> Operations:
    """One for each example, after so many records. `classes` is None for numbers."""
    operations = learning(labels_in(examples, classes), scored)
    if classes is not None:
        effects = np.nan_to_num(portable.numbers_in(examples, EFFECTS), nan=COUNTED | TAUGHT)
        operations["effects"] = effects.astype(np.uint8) & (COUNTED | TAUGHT)
        operations["kind"] = np.where(having(operations, TAUGHT), LEARN, NOTE)
        operations["replaced"] = labels_in(examples, classes, REPLACED)
    return operations


def labels_in(examples: pa.Table, classes: Classes | None, name: str = CLASS) -> Floats:
    """Codes, which new classes get here, or numbers. NaN for an example that has no such label."""
    if classes is None or name not in examples.column_names:
        return portable.numbers_in(examples, TARGET if classes is None else name)
    coded = examples[name].combine_chunks().dictionary_encode()
    codes = np.array([*map(classes.encode, coded.dictionary.to_pylist()), -1], np.float64)
    return np.asarray(np.where(codes < 0, np.nan, codes)[coded.indices.fill_null(-1).to_numpy()])


def recalled_in(examples: pa.Table, now: float, has_time: bool) -> Recalled:
    """`now` is the receiver's time, or its count of records."""
    blocks = {}
    for name in examples.column_names:
        if name.startswith((ENTITY, RELATIONS, COMPARED)):
            column = examples[name].combine_chunks()
            data = np.frombuffer(column.buffers()[1], "<f4", offset=column.offset * column.type.byte_width)
            features = data[: len(column) * column.type.byte_width // 4].reshape(len(column), -1)
            is_known = column.is_valid().to_numpy(zero_copy_only=False)[:, None]
            blocks[tuple(json.loads(name.partition(":")[2]))] = np.where(is_known, features, np.nan)
    times = np.fmin(portable.numbers_in(examples, TIME) + (0 if has_time else now), now)
    keys = examples[RECORD] if RECORD in examples.column_names else pa.nulls(len(examples), pa.int64())
    sparse, short_term = (portable.numbers_in(examples, name) for name in (SPARSE, SHORT_TERM))
    return Recalled(times, sparse, short_term, np.minimum(keys.fill_null(-1).to_numpy(), -1), blocks)
