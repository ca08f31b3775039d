"""What the three schema languages have in common."""

from collections.abc import Callable, Container, Iterable
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec

from streamens_connectors.limits import MAX_DEPTH, MAX_FIELDS

# A "string" may yet prove to be a category, an id, a time or text, but is no number. Whole numbers have no
# kind, because they may be ids or times.
Kind = Literal["number", "category", "time", "string"]
Node = TypeVar("Node")
Described = Kind | dict[str, Node] | None  # a field's kind, or a record's fields

to_json = msgspec.json.Encoder(decimal_format="number").encode


class Layout(NamedTuple):
    """How to read the messages of one schema."""

    as_json: Callable[[bytes], bytes]  # raises InputError
    kinds: dict[str, Kind]  # by dotted path
    # What stands for the field at a dotted path when it is unset, if the format cannot tell the two apart.
    unset_as: Callable[[str], Any] = lambda _: None
    # Gives a record the schema's defaults for the fields that it lacks, but for those at these dotted paths.
    fill_defaults: Callable[[dict[str, Any], Container[str]], None] | None = None


def kinds_of(root: Node, describe: Callable[[Node], Described[Node]]) -> dict[str, Kind]:
    """Breadth first and within the limits, because a schema may contain itself."""
    kinds: dict[str, Kind] = {}
    level: Iterable[tuple[str, Any]] = [("", root)]
    for _ in range(MAX_DEPTH):
        below: list[tuple[str, Any]] = []
        for path, node in level:
            if isinstance(described := describe(node), dict):
                below += [(f"{path}.{name}" if path else name, each) for name, each in described.items()]
            elif described and path and len(kinds) < MAX_FIELDS:
                kinds[path] = described
        level = below[:MAX_FIELDS]
    return kinds
