"""Erasures as requests: making one, and taking those of a batch in their turn."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa

from streamens.config.schema import Config
from streamens.errors import InputError
from streamens.outcome import Erasure, IncidentEvent, Judged, JudgedNumbers, Outcome, all_bands
from streamens.stream.parsing.cells import Cells


def erasure_of(field: str, value: object, config: Config) -> Erasure:
    if (key := Cells(config.fields).key(value)) is None:
        raise InputError(f"an erasure needs a value for {field!r}, and {value!r} counts as missing")
    return Erasure(field, key)


def with_erasures(
    erasures: dict[int, Erasure],
    events: int,
    take: Callable[[slice], Outcome],
    erase: Callable[[Erasure], tuple[Erasure, list[IncidentEvent]]],
) -> Outcome:
    """Take a batch's events in the runs between its erasures, which are given by their index."""
    outcomes, start = [], 0
    for index, erasure in erasures.items():
        before = take(slice(start, index))
        done, closed = erase(erasure)
        outcomes.append(before._replace(erasures=[done], incidents=[*before.incidents, *closed]))
        start = index + 1
    last = take(slice(start, events))
    return cast(Outcome, _in_sequence([*outcomes, last])) if outcomes else last


def _in_sequence(parts: Sequence[Any]) -> Any:
    """The outcomes of one engine's consecutive batches, or the same member of each, as one."""
    known = [part for part in parts if part is not None]
    last = known[-1] if known else None
    if isinstance(last, Outcome):
        seconds = {name: sum(part.seconds.get(name, 0) for part in known) for name in last.seconds}
        whole = Outcome._make(_in_sequence(each) for each in zip(*known, strict=True))
        return whole._replace(seconds=seconds, bands=all_bands(known))
    if isinstance(last, Judged | JudgedNumbers):
        joined = [_in_sequence(each) for each in zip(*known, strict=True)]
        return Judged(last.classes, *joined[1:]) if isinstance(last, Judged) else JudgedNumbers(*joined)
    if isinstance(last, pa.Table):
        return pa.concat_tables(known, promote_options="default")
    if isinstance(last, np.ndarray) and last.ndim == 2:  # classes may have been added
        return np.vstack([np.pad(part, [(0, 0), (0, last.shape[1] - part.shape[1])]) for part in known])
    if isinstance(last, np.ndarray):
        return np.concatenate(known)
    return [each for part in known for each in part] if isinstance(last, list | tuple) else last
