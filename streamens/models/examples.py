"""Labelled examples, as partitions share them: an Arrow table. docs/sharing.md has its columns."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamens.arrays import Flags, Floats, Ints
from streamens.features import portable
from streamens.features.entities.recalled import Recalled, blocks_of
from streamens.features.entities.table import OF_ENTITY, OF_NUMBER
from streamens.features.matrix import Feature
from streamens.models.long_term.trace import Trace, Tracer
from streamens.stream.operations import LEARN, Operations
from streamens.stream.parsing.classes import Classes
from streamens.stream.sampling import uniforms

MOST_A_ROUND = 512  # drawn evenly from all partitions together, and as many again of a rare positive class
CLASS, TARGET, TIME, SPARSE, IS_EXTRA = "class:", "target:", "time:", "sparse:", "extra:"
ENTITY, COMPARED = "entity:", "compared:"
TYPES = portable.TYPES | {CLASS: pa.string(), IS_EXTRA: pa.bool_()}
TYPES |= dict.fromkeys((TARGET, TIME, SPARSE), pa.float64())
TYPES |= {ENTITY: pa.binary(4 * OF_ENTITY), COMPARED: pa.binary(4 * OF_NUMBER)}
DRAW, IS_POSITIVE = "draw", "positive"  # for sampling; they are not sent


class Offerer(NamedTuple):
    """Makes examples of the labels that a partition has learnt."""

    classes: Classes | None  # None if the labels are numbers
    positive: int  # its code, or negative
    has_time: bool
    seed: int

    def offer(
        self, operations: Operations, values: Floats, layout: tuple[Feature, ...], tracer: Tracer
    ) -> Iterator[pa.Table]:
        """Only those that a round could have room for."""
        steps = np.flatnonzero(operations["kind"] == LEARN)
        draws = uniforms(operations["learnt"][steps], self.seed)
        is_positive = (operations["label"][steps] == self.positive) & (self.positive >= 0)
        is_kept = lowest_draws(draws, MOST_A_ROUND) | lowest_draws(
            np.where(is_positive, draws, np.inf), 2 * MOST_A_ROUND
        )
        steps, draws, is_positive = steps[is_kept], draws[is_kept], is_positive[is_kept]
        for places, in_trace, trace in tracer.covering(steps):
            own = operations[steps[places]]
            columns = self._labels(own) | {DRAW: draws[places], IS_POSITIVE: is_positive[places]}
            if trace:
                columns |= {TIME: own["time"].clip(0)} | _remembered(trace, in_trace, layout)
            else:
                columns |= portable.exported(values[own["row"]], layout)
            if not self.has_time:  # a count of records means nothing elsewhere, but a wait does
                columns[TIME] = -own["wait"].astype(np.float64)
            yield pa.table(columns)

    def _labels(self, operations: Operations) -> dict[str, pa.Array]:
        if self.classes is None:
            return {TARGET: pa.array(operations["label"])}
        return {CLASS: pa.array(self.classes.names, pa.string()).take(operations["label"].astype(np.int64))}


def _remembered(trace: Trace, steps: Ints, layout: tuple[Feature, ...]) -> dict[str, pa.Array]:
    rows, schema = trace.rows, trace.schema
    columns = portable.exported(rows.codes[steps], layout) | portable.exported_text(rows.text[steps])
    columns |= {SPARSE: trace.inputs.sparse[steps].astype(np.float64)}
    names = ([layout[at].name for at in each] for each in (schema.entities, schema.compared))
    for block, features in blocks_of(trace.inputs.history[steps], *names).items():
        kind, data = ENTITY if len(block) == 1 else COMPARED, pa.py_buffer(features.astype("<f4").tobytes())
        columns[kind + json.dumps(block)] = pa.Array.from_buffers(TYPES[kind], len(steps), [None, data])
    return columns


def lowest_draws(draws: Floats, count: int) -> Flags:
    """The lowest, but never an infinite one."""
    bound = np.partition(draws, count)[count] if count < len(draws) else np.inf
    return np.asarray(draws < bound)


def merged(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default").combine_chunks()


def labels_in(examples: pa.Table, classes: Classes | None) -> Floats:
    """Codes, which new classes get here, or numbers. NaN for an example that has no such label."""
    if classes is None or CLASS not in examples.column_names:
        return portable.numbers_in(examples, TARGET if classes is None else CLASS)
    coded = examples[CLASS].combine_chunks().dictionary_encode()
    codes = np.array([*map(classes.encode, coded.dictionary.to_pylist()), -1], np.float64)
    return np.asarray(np.where(codes < 0, np.nan, codes)[coded.indices.fill_null(-1).to_numpy()])


def recalled_in(examples: pa.Table, now: float, has_time: bool) -> Recalled:
    """`now` is the receiver's time, or its count of records."""
    blocks = {}
    for name in examples.column_names:
        if name.startswith((ENTITY, COMPARED)):
            column = examples[name].combine_chunks()
            data = np.frombuffer(column.buffers()[1], "<f4", offset=column.offset * column.type.byte_width)
            features = data[: len(column) * column.type.byte_width // 4].reshape(len(column), -1)
            is_known = column.is_valid().to_numpy(zero_copy_only=False)[:, None]
            blocks[tuple(json.loads(name.partition(":")[2]))] = np.where(is_known, features, np.nan)
    times = np.fmin(portable.numbers_in(examples, TIME) + (0 if has_time else now), now)
    return Recalled(times, portable.numbers_in(examples, SPARSE), blocks)
