"""What the stream calls its features and classes, for the methods that take in other models' opinions."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

from streamens.records.features import Feature


class Names(NamedTuple):
    """Both look-ups know the whole batch, so a method must ask only about what its records hold."""

    layout: Callable[[], tuple[Feature, ...]]  # may run on past the columns that the records have
    class_of: Callable[[str], int]  # the number that methods know a class by, or NO_CLASS


@runtime_checkable
class Naming(Protocol):
    """A method that needs `Names`. It is given them once, before any record."""

    def attach(self, names: Names) -> None: ...
