"""Pages against the truth: which true incidents were found, how soon, and which pages were false."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import accumulate

import msgspec

from streamens.state.state import State

LONGEST_GAP = 30  # records of a key that are not true, within one true incident
TOLERANCE = 10  # records of a key, by which a page may miss a true incident on either side
MOST_KEYS = 100_000  # with something unsettled; past that, the oldest is settled as it stands
DELAY_DIGITS = 4  # delays are counted by their rounded value, so that memory does not grow with the stream

Page = tuple[int, float]  # its place among the key's records, and its time


class _Unsettled(msgspec.Struct, array_like=True):
    """A key with a true incident that may go on, or with pages that one may yet justify."""

    age: int = 0  # the place of its next record
    first: int | None = None  # the true incident's first record,
    last: int = 0  # and its latest
    start: float = math.nan
    is_found: bool = False
    pages: list[Page] = []


class Paging:
    """Takes each key's records and pages in order. A key is held only while something is unsettled."""

    def __init__(self, in_time: bool) -> None:
        self.true_incidents = self.found = self._false_pages = self.over_cap = 0
        self._in_time = in_time
        self._keys: dict[str | None, _Unsettled] = {}
        self._delays: Counter[float] = Counter()

    @property
    def false_pages(self) -> int:
        """If the stream ended here."""
        return self._false_pages + sum(len(each.pages) for each in self._keys.values())

    @property
    def median_delay(self) -> float | None:
        if not (total := self._delays.total()):
            return None
        delays = sorted(self._delays)
        ranks = list(zip(delays, accumulate(self._delays[delay] for delay in delays), strict=True))
        middle = (total - 1) // 2, total // 2
        return sum(next(delay for delay, below in ranks if below > place) for place in middle) / 2

    def page(self, key: str | None, time: float) -> None:
        """It stands at the key's next record."""
        own = self._keys.get(key) or self._admit(key)
        own.pages.append((own.age, time))
        if own.first is not None and own.age - own.last <= TOLERANCE:
            self._credit(own, own.first)

    def join(self, key: str | None, time: float) -> None:
        """The key's latest record belongs to an incident that another key paged for."""
        own = self._keys.get(key)
        if own and own.first is not None and not own.is_found:
            own.pages.append((own.age - 1, time))
            self._credit(own, own.first)

    def records(self, records: Iterable[tuple[str | None, bool, float]]) -> None:
        """Each is a key, whether the record is truly anomalous, and its time."""
        keys = self._keys
        for key, is_true, time in records:
            if is_true or key in keys:
                own = keys.get(key) or self._admit(key)
                if is_true:
                    self._extend(own, time)
                elif own.age - own.last > LONGEST_GAP:
                    own.first = None
                own.age += 1
                if own.first is None:
                    self._expire(key, own)

    def settle(self, is_chosen: Callable[[str], bool]) -> None:
        """Forget these keys, and count their pages as they stand."""
        for key in [key for key in self._keys if key is not None and is_chosen(key)]:
            self._false_pages += len(self._keys.pop(key).pages)

    def _extend(self, own: _Unsettled, time: float) -> None:
        if own.first is None:
            own.first, own.start, own.is_found = own.age, time, False
            self.true_incidents += 1
        own.last = own.age
        self._credit(own, own.first)

    def _credit(self, own: _Unsettled, first: int) -> None:
        """The key's pages count for its true incident."""
        if own.pages and not own.is_found:
            place, time = own.pages[0]
            self.found, own.is_found = self.found + 1, True
            if not math.isnan(delay := time - own.start if self._in_time else place - first):
                self._delays[float(f"{max(delay, 0):.{DELAY_DIGITS}g}")] += 1
        own.pages.clear()

    def _expire(self, key: str | None, own: _Unsettled) -> None:
        while own.pages and own.age - own.pages[0][0] > TOLERANCE:
            self._false_pages += 1
            del own.pages[0]
        if not own.pages:
            del self._keys[key]

    def _admit(self, key: str | None) -> _Unsettled:
        if len(self._keys) >= MOST_KEYS:
            self._false_pages += len(self._keys.pop(next(iter(self._keys))).pages)
            self.over_cap += 1
        own = self._keys[key] = _Unsettled()
        return own

    def state(self) -> State:
        return {
            "counts": [self.true_incidents, self.found, self._false_pages, self.over_cap],
            "keys": msgspec.to_builtins(list(self._keys.items())),
            "delays": msgspec.to_builtins(sorted(self._delays.items())),
        }

    def restore(self, state: State) -> None:
        self.true_incidents, self.found, self._false_pages, self.over_cap = state["counts"]
        self._keys = dict(msgspec.convert(state["keys"], list[tuple[str | None, _Unsettled]]))
        self._delays = Counter(dict(msgspec.convert(state["delays"], list[tuple[float, int]])))
