"""Telling a label event that brings its record's features from one that only carries a key or a remark."""

import numpy as np

from streamens.arrays import Flags, Ints
from streamens.config.schema import Config
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.parsing.columns import Columns
from streamens_connectors.limits import MAX_FIELDS

RECORDS_KEPT = 64
SPARSE_QUANTILE = 0.1  # a label is held against the sparser records, since their fields may vary in number
LEAST_SHARE = 0.75  # of that many fields. Two keys out of three fields are not enough
FEWEST_WITHOUT_RECORDS = 2  # one field may be the partition key


class Completeness:
    """A label is complete if it fills about as many of the records' fields as the latest records do."""

    def __init__(self, config: Config) -> None:
        self._id = config.id
        self._skipped = {*config.roles.values(), *config.fields.ignore}
        self._known: set[str] = set()  # the fields that some record has had
        self._sizes = np.empty(0, np.int64)  # how many each of the latest records had

    def observe(self, columns: Columns, is_record: Flags, is_label: Flags) -> Flags:
        """Which events are complete labels. Each is judged by the records before it."""
        present = {name: columns.present(name) for name in {*columns.names} - self._skipped}
        starts = self._admit(present, is_record)
        sizes = np.zeros(columns.rows, np.int64)
        for name, start in starts.items():
            sizes[start:] += present[name][start:]
        earlier = len(self._sizes) + np.cumsum(is_record)
        record_sizes = np.append(self._sizes, sizes[is_record])
        self._sizes = record_sizes[-RECORDS_KEPT:].copy()

        is_complete = np.zeros(columns.rows, np.bool_)
        if len(judged := np.flatnonzero(is_label & (sizes > 0))):
            is_complete[judged] = sizes[judged] >= LEAST_SHARE * _sparse_size(record_sizes, earlier[judged])
        if (is_first := is_label & (earlier == 0)).any():
            # One with no id can only be meant as an example.
            fewest = np.where(columns.present(self._id), FEWEST_WITHOUT_RECORDS, 1)
            is_complete |= is_first & (sum(present.values()) >= fewest)
        return is_complete

    def _admit(self, present: dict[str, Flags], is_record: Flags) -> dict[str, int]:
        """Take on the records' new fields. Gives the event from which each field is known."""
        starts = dict.fromkeys(present.keys() & self._known, 0)
        new = {name: present[name] & is_record for name in present.keys() - self._known}
        arrivals = sorted((int(cells.argmax()), name) for name, cells in new.items() if cells.any())
        for start, name in arrivals[: MAX_FIELDS - len(self._known)]:
            self._known.add(name)
            starts[name] = start
        return starts

    def state(self) -> State:
        return {"known": sorted(self._known), "sizes": self._sizes}

    def restore(self, state: State) -> None:
        self._known = set(state["known"][:MAX_FIELDS])
        self._sizes = checks.indices(state, "sizes", None, below=MAX_FIELDS + 1)


def _sparse_size(sizes: Ints, stops: Ints) -> Ints:
    """For each stop, a low quantile of the latest sizes before it."""
    stops, places = np.unique(stops, return_inverse=True)
    padded = np.append(np.full(RECORDS_KEPT, MAX_FIELDS), sizes)  # the padding sorts last
    latest = np.sort(padded[stops[:, None] + np.arange(RECORDS_KEPT)], axis=1)
    ranks = (SPARSE_QUANTILE * np.minimum(stops, RECORDS_KEPT)).astype(np.int64)
    return np.asarray(latest[np.arange(len(stops)), ranks][places])
