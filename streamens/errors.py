"""The errors that a user can mend. Their messages name the place and the cause."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

MOST_NAMES_SHOWN = 30


class StreamensError(Exception):
    """A mistake in what streamens was given."""


class ConfigError(StreamensError, ValueError):
    """A setting is unknown, out of range, or at odds with another."""


class InputError(StreamensError, ValueError):
    """The input as a whole cannot be used. One bad record is a rejection, not an error."""


class OutputError(StreamensError):
    """The results cannot be written."""


class CheckpointError(StreamensError):
    """A checkpoint cannot be used. It is left as it was found."""


def first_few(names: Sequence[str], most: int) -> str:
    """A list for a sentence: `a, b and 3 more`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, then the choices."""
    if not (choices := list(valid)):
        return "There are none to choose from"
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    hint = f"Did you mean {by_folded[nearest[0]]!r}? " if nearest else ""
    more = ", ..." if len(choices) > MOST_NAMES_SHOWN else ""
    return f"{hint}Choose from: {', '.join(choices[:MOST_NAMES_SHOWN])}{more}"
