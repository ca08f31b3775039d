"""What was kept of the records that have waited longest, compressed on scratch disk."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.arrays import Flags, Ints
from streamens.state import checks
from streamens.state.blocks import Block
from streamens.state.state import State

SEGMENT = 4096  # consecutive records that are sealed together
PAGE = 64  # of those, that are compressed together: a label needs just one page read
_CODEC = pa.Codec("zstd", 1)


class _Segment(NamedTuple):
    """Its block holds the size of a JSON header, that header, and the pages."""

    block: Block
    row: np.dtype[Any]  # the columns as they were
    bounds: Ints  # of the pages in the block

    @classmethod
    def of(cls, block: Block) -> "_Segment":
        start = 4 + int.from_bytes(block.read(0, 4), "little")
        columns, ends = json.loads(block.read(4, start))
        row = np.dtype([(name, kind, tuple(shape)) for name, kind, shape in columns])
        if row.hasobject or len(ends) != SEGMENT // PAGE:
            raise ValueError("a block of waiting records has an unexpected form")
        return cls(block, row, start + np.array([0, *ends]))

    def pages(self, numbers: list[int]) -> Iterator[bytes]:
        first = int(self.bounds[numbers[0]])
        data = memoryview(self.block.read(first, int(self.bounds[numbers[-1] + 1])))
        for number in numbers:
            page = data[self.bounds[number] - first : self.bounds[number + 1] - first]
            yield _CODEC.decompress(page, PAGE * self.row.itemsize, asbytes=True)


def seal(columns: Mapping[str, NDArray[Any]], is_kept: Flags) -> Block:
    """The columns hold a row for each record of a segment."""
    layout = [(name, rows.dtype.str, rows.shape[1:]) for name, rows in columns.items() if rows.size]
    table = np.hstack(
        [columns[name].reshape(SEGMENT, -1).view(np.uint8) for name, *_ in layout]
        or [np.empty((SEGMENT, 0), np.uint8)]
    )
    table[~is_kept] = 0
    pages = [_CODEC.compress(page.tobytes(), asbytes=True) for page in np.split(table, SEGMENT // PAGE)]
    header = json.dumps([layout, [*accumulate(map(len, pages))]]).encode()
    return Block(b"".join([len(header).to_bytes(4, "little"), header, *pages]))


def unseal(block: Block) -> dict[str, NDArray[Any]]:
    """The columns that `seal` was given, with zeros for the records that were not kept."""
    segment = _Segment.of(block)
    data = b"".join(segment.pages([*range(SEGMENT // PAGE)]))
    return {name: np.frombuffer(data, segment.row)[name].copy() for name in segment.row.names or ()}


class Archive:
    def __init__(self) -> None:
        self._segments: dict[int, _Segment] = {}  # by number, oldest first

    def seal(self, number: int, columns: Mapping[str, NDArray[Any]], is_kept: Flags) -> None:
        self._segments[number] = _Segment.of(seal(columns, is_kept))

    def read(self, serials: Ints) -> Iterator[tuple[Ints, NDArray[Any]]]:
        """For each layout that these records were sealed in: their places in `serials`, and their rows."""
        pages, page_of = np.unique(serials // PAGE, return_inverse=True)
        numbers, firsts = np.unique(pages // (SEGMENT // PAGE), return_index=True)
        data: defaultdict[np.dtype[Any], list[bytes]] = defaultdict(list)
        wanted: defaultdict[np.dtype[Any], list[Ints]] = defaultdict(list)
        for number, own in zip(numbers.tolist(), np.split(pages, firsts[1:]), strict=True):
            if (segment := self._segments.get(number)) and segment.row.itemsize:
                data[segment.row] += segment.pages((own % (SEGMENT // PAGE)).tolist())
                wanted[segment.row].append(own)
        for row, parts in wanted.items():
            held = np.concatenate(parts)
            places = np.flatnonzero(np.isin(pages, held)[page_of])
            rows = PAGE * np.searchsorted(held, serials[places] // PAGE) + serials[places] % PAGE
            yield places, np.frombuffer(b"".join(data[row]), row).take(rows)

    def forget_before(self, serial: int) -> None:
        while self._segments and (oldest := next(iter(self._segments))) < serial // SEGMENT:
            del self._segments[oldest]

    def state(self) -> State:
        blocks = [segment.block for segment in self._segments.values()]
        return {"numbers": np.array([*self._segments], np.int64), "blocks": blocks}

    def restore(self, state: State) -> None:
        numbers = checks.array(state, "numbers", np.int64, len(state["blocks"])).tolist()
        segments = (_Segment.of(Block.restored(each)) for each in state["blocks"])
        self._segments = dict(zip(numbers, segments, strict=True))
