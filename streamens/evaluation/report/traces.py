"""Each key's numbers and their expected bands along the stream, in bounded memory.

Any key may yet have an incident, so all are kept. When memory is full, neighbouring records of a key merge
into one point that keeps their extremes, so a spike is never lost.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Ints, grown

MOST_CELLS = 4_000_000  # 32 MB after merging, and up to twice that before
MOST_POINTS, FEWEST_POINTS = 1024, 16  # of a key, beside those that are left unmerged
MOST_KEYS = 20_000
DETAIL = 200  # records left unmerged on either side of an incident that is to be plotted
SIGNS = np.array([-1.0, 1.0, -1.0, 1.0])  # by which one maximum gives all four extremes


class Points(NamedTuple):
    keys: Ints  # codes
    ages: Ints  # of each point's first record: its place among the key's,
    rows: Ints  # its row in the input,
    times: Floats  # and its time
    extremes: Floats  # [point, series, 4]: the least and most value, and the band's low and high; times SIGNS

    def at(self, chosen: Ints | Flags) -> "Points":
        return Points(*(each[chosen] for each in self))  # type: ignore[arg-type]

    def merged(self, starts: Flags) -> "Points":
        """Each point that is not marked joins the one before it."""
        first = np.flatnonzero(starts)
        return self.at(first)._replace(extremes=np.fmax.reduceat(self.extremes, first))


class Traces:
    """A series is a field's name, or None for the anomaly score."""

    def __init__(self) -> None:
        self.series: list[str | None] = []
        self._codes: dict[str | None, int] = {}
        self._counts = np.zeros(0, np.int64)  # records by code
        self._pieces: list[Points] = []
        self._cells = 0

    @property
    def is_full(self) -> bool:
        return self._cells > 2 * MOST_CELLS

    @property
    def keys(self) -> int:
        return len(self._codes)

    @property
    def _room(self) -> int:
        """In points."""
        return MOST_CELLS // (len(Points._fields) - 1 + len(SIGNS) * len(self.series))

    def add(
        self, keys: list[str | None], rows: Ints, times: Floats, series: Mapping[str | None, Sequence[Floats]]
    ) -> None:
        """Each series has its values, and the low and the high of its band."""
        self.series += [name for name in series if name not in self.series]
        extremes = np.full((len(keys), len(self.series), len(SIGNS)), np.nan)
        for name, (values, low, high) in series.items():
            extremes[:, self.series.index(name)] = np.column_stack([values, values, low, high]) * SIGNS
        codes = self._coded(keys)
        order = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
        codes = codes[order]
        ages = self._counts[codes] + np.arange(len(codes)) - np.searchsorted(codes, codes)
        self._counts += np.bincount(codes, minlength=len(self._counts))
        self._pieces.append(Points(codes, ages, rows[order], times[order], extremes[order]))
        self._cells += sum(each.size for each in self._pieces[-1])

    def _coded(self, keys: list[str | None]) -> Ints:
        """-1 for a key that came past the cap."""
        codes, cap = self._codes, min(self._room // FEWEST_POINTS, MOST_KEYS)
        for key in dict.fromkeys(keys):
            if len(codes) < cap:
                codes.setdefault(key, len(codes))
        self._counts = grown(self._counts, (len(codes),))
        return np.array([codes.get(key, -1) for key in keys], np.int64)

    def merge(self, featured: Sequence[tuple[str | None, int]]) -> None:
        """Make room. `featured` are the key and the row of each incident that is to be plotted."""
        points = self._joined()
        share = min(self._room // len(self._codes) // 2, MOST_POINTS)
        allowed = np.full(len(self._counts), share)
        # The latest records stay as they are, as they would be what led up to the key's next incident.
        is_detail = points.ages >= self._counts[points.keys] - min(share, DETAIL)
        for key, row in featured:
            if (code := self._codes.get(key)) is not None:
                allowed[code], own = MOST_POINTS, np.flatnonzero(points.keys == code)
                age = points.ages[own[max(int(np.searchsorted(points.rows[own], row, "right")) - 1, 0)]]
                is_detail[own] |= np.abs(points.ages[own] - age) <= DETAIL
        # Powers of two, so that a wider span is made of whole narrower ones.
        widths = 2 ** np.ceil(np.log2(np.maximum(self._counts / allowed, 1))).astype(np.int64)
        spans = np.where(is_detail, ~points.ages, points.ages // widths[points.keys])
        self._pieces = [points.merged(np.append(True, (np.diff(spans) != 0) | (np.diff(points.keys) != 0)))]
        self._cells = sum(each.size for each in self._pieces[0])

    def of(self, key: str | None) -> Points | None:
        """None for a key that came past the cap, or that has had no record."""
        if key not in self._codes:
            return None
        points = self._joined()
        return points.at(points.keys == self._codes[key])

    def _joined(self) -> Points:
        """By key, then in order of arrival."""
        if len(self._pieces) > 1:
            shape = len(self.series), len(SIGNS)
            pieces = [
                each._replace(extremes=grown(each.extremes, (len(each.keys), *shape), np.nan))
                for each in self._pieces
            ]
            points = Points(*map(np.concatenate, zip(*pieces, strict=True)))
            self._pieces = [points.at(np.argsort(points.keys, kind="stable"))]
        return self._pieces[0]
