"""The places in a snapshot that hold whole records."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Floats, Ints, grown
from streamens.outcome import RECORD_ACTION
from streamens.state.components import Snapshot
from streamens.state.state import State
from streamens.stream.archive import SEGMENT, seal, unseal

# By the end of their path, the tables that have a row of features for each record.
TABLES = (
    ("predict/history", "values"),
    ("exemplars", "values"),
    ("recent", "values"),
    ("chunk", "values"),
    ("examples", "values"),
    ("sample", "values"),
    ("block", "values"),
    ("forecaster", "history"),
)
PERSONAL = ("features", "codes", "text", "history")  # among the columns of a waiting record


class Store(NamedTuple):
    values: Floats  # [record, feature], with each category's own code where that was kept
    serials: Ints | None  # of records that wait for a label
    blank: Callable[[Flags], None]  # makes these rows missing, with all that is kept beside them


def stores(snapshot: Snapshot, is_category: Flags) -> Iterator[Store]:
    if "predict/pending" in snapshot:
        yield from _waiting(snapshot, is_category)
    for name, (_, state) in snapshot.items():
        for path, table in tables_in(state, (name,)):
            for owner, key in TABLES:
                if path[-1].endswith(owner) and np.ndim(table.get(key, ())) == 2:
                    values = _widened(table[key], len(is_category))
                    yield Store(values, None, partial(_blank_examples, table))


def tables_in(state: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], State]]:
    """Every dict in a state, with the keys that lead to it."""
    if isinstance(state, dict):
        yield path, state
        for key, each in state.items():
            yield from tables_in(each, (*path, key))
    elif isinstance(state, list) and state and isinstance(state[0], dict):
        for each in state:
            yield from tables_in(each, path)


def _waiting(snapshot: Snapshot, is_category: Flags) -> Iterator[Store]:
    pending, first = snapshot["predict/pending"].state, snapshot["predict/join"].state["waiting"]["first"]
    columns = {"features": pending["features"], **snapshot["predict/entities"].state.get("pending", {})}
    if "predict/actions" in snapshot:
        columns["actions"] = snapshot["predict/actions"].state["kept"]
    yield Store(_with_own_codes(columns, is_category), pending["serials"], partial(_blank_waiting, columns))
    blocks = pending["archive"]["blocks"]
    for place, number in enumerate(pending["archive"]["numbers"].tolist()):
        sealed, serials = unseal(blocks[place]), number * SEGMENT + np.arange(SEGMENT)
        if "features" in sealed:
            values = _with_own_codes(sealed, is_category)
            values[(serials < first) | ~sealed["features"].any(axis=1)] = np.nan  # these wait no longer
            yield Store(values, serials, partial(_blank_sealed, blocks, place, sealed, serials >= first))


def _with_own_codes(columns: Mapping[str, NDArray[Any]], is_category: Flags) -> Floats:
    values = _widened(columns["features"], len(is_category))
    if "codes" in columns:
        categories = np.flatnonzero(is_category)[: columns["codes"].shape[1]]
        values[:, categories] = np.fmax(values[:, categories], columns["codes"])
    return values


def _widened(values: NDArray[Any], width: int) -> NDArray[Any]:
    return grown(values, (len(values), width), np.nan).copy()


def _blank_examples(table: State, rows: Flags) -> None:
    """Their labels stay, so the classes' shares do not change."""
    for key in ("values", "offsets", "residuals", "history", "sparse"):
        if key in table:
            table[key][rows] = np.nan


def _blank_waiting(columns: Mapping[str, NDArray[Any]], rows: Flags) -> None:
    for name in columns.keys() & {*PERSONAL}:
        columns[name][rows] = np.nan if columns[name].dtype.kind == "f" else 0
    if "actions" in columns:
        for name in ("amount", "fraud_cost", "false_block_cost"):
            columns["actions"].view(RECORD_ACTION)[name][rows] = np.nan


def _blank_sealed(
    blocks: list[Any], place: int, columns: Mapping[str, NDArray[Any]], is_kept: Flags, rows: Flags
) -> None:
    _blank_waiting(columns, rows)
    blocks[place] = seal(columns, is_kept)
