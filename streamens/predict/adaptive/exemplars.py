"""A lasting memory of every class."""

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import kernel
from streamens.predict.history import Chunk
from streamens.records.arrays import grown

SIZE = 1536
MOST_PER_CLASS = 48
RENEWAL = 4  # a chunk replaces at most one in this many of a class's exemplars


def renewed(exemplars: Chunk, fresh: Chunk, random: np.random.Generator) -> Chunk:
    """Draw in some of the `fresh` records. Classes share the room evenly, and each drops its oldest.

    A long burst of one class then cannot wipe out what is known of the others.
    """
    quota = min(MOST_PER_CLASS, SIZE // fresh.classes)
    older = grown(exemplars.values, (len(exemplars.labels), len(fresh.is_category)), np.nan)
    kept, drawn = _choose(
        exemplars.labels, fresh.labels, fresh.classes, quota, random.random(len(fresh.labels))
    )
    return _joined(
        exemplars._replace(values=older),
        kept,
        fresh._replace(values=fresh.values[drawn], labels=fresh.labels[drawn]),
    )


def topped_up(chunk: Chunk, exemplars: Chunk) -> Chunk:
    """A chunk, after the exemplars of the classes that it is short of."""
    has, kept = (np.bincount(each.labels, minlength=chunk.classes) for each in (chunk, exemplars))
    short = 2 * has < kept
    return _joined(exemplars, short[exemplars.labels], chunk) if short.any() else chunk


def _joined(older: Chunk, wanted: NDArray[np.bool_], newer: Chunk) -> Chunk:
    values = np.concatenate([older.values.compress(wanted, axis=0), newer.values])
    return newer._replace(values=values, labels=np.concatenate([older.labels[wanted], newer.labels]))


@kernel
def _choose(
    older: NDArray[np.int64], fresh: NDArray[np.int64], classes: int, quota: int, luck: NDArray[np.float64]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which older records stay, and which fresh ones are drawn."""
    held, offered = np.zeros(classes, np.int64), np.zeros(classes, np.int64)
    for label in older:
        held[label] += 1
    for label in fresh:
        offered[label] += 1
    wanted = np.empty(classes, np.int64)
    for label in range(classes):
        wanted[label] = min(offered[label], max(quota - held[label], quota // RENEWAL, 1))
        held[label] += wanted[label]

    kept, drawn = np.empty(len(older), np.bool_), np.empty(len(fresh), np.bool_)
    for row, label in enumerate(older):
        kept[row] = held[label] <= quota
        held[label] -= not kept[row]
    for row, label in enumerate(fresh):
        drawn[row] = luck[row] * offered[label] < wanted[label]  # selection sampling: exactly so many
        wanted[label] -= drawn[row]
        offered[label] -= 1
    return kept, drawn
