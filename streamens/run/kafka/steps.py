"""The order in which a partition has taken its topics, which have no common order of their own."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from operator import sub

import msgspec

from streamens.run.kafka.offset_metadata import OffsetMetadata, Position

# So many more offsets of the input, then of the labels, then of the shared examples.
Step = tuple[int, int, int]


class Steps:
    """Since `origin`. A step is noted only if it took labels or examples."""

    def __init__(self, origin: Position, taken: Iterable[Step] = ()) -> None:
        self.origin, self.taken = origin, list(taken)
        *_, self._last = _offsets(origin), *self.ends()

    @classmethod
    def of(cls, metadata: OffsetMetadata) -> "Steps":
        examples = chain(metadata.example_steps or (), repeat(0))
        return cls(metadata.snapshot.position, ((*each, next(examples)) for each in metadata.label_steps))

    def note(self, position: Position) -> None:
        inputs, labels, examples = map(sub, _offsets(position), self._last)
        if labels or examples:
            self.taken.append((inputs, labels, examples))
            self._last = _offsets(position)

    def ends(self) -> Iterator[Step]:
        """The three offsets after each step."""
        inputs, labels, examples = _offsets(self.origin)
        for step in self.taken:
            inputs, labels, examples = inputs + step[0], labels + step[1], examples + step[2]
            yield inputs, labels, examples

    def stored(self) -> tuple[tuple[tuple[int, int], ...], tuple[int, ...] | None]:
        """As the offset metadata's `label_steps` and `example_steps`."""
        examples = tuple(step[2] for step in self.taken)
        return tuple(step[:2] for step in self.taken), examples if any(examples) else None

    def size(self) -> int:
        """In bytes; no less than `stored` takes."""
        return len(msgspec.json.encode(self.taken))


def _offsets(position: Position) -> Step:
    return position.offset, position.label_offset, position.example_offset
