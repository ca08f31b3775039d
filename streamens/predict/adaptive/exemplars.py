"""A lasting memory of every class."""

import numpy as np
from numpy.typing import NDArray

from streamens.predict.history import Chunk
from streamens.records.arrays import grown

SIZE = 1536
MOST_PER_CLASS = 128
RENEWAL = 4  # a chunk replaces at most one in this many of a class's exemplars


def renewed(exemplars: Chunk, fresh: Chunk, random: np.random.Generator) -> Chunk:
    """Draw in some of the `fresh` records. Classes share the room evenly, and each drops its oldest.

    A long burst of one class then cannot wipe out what is known of the others.
    """
    quota = min(MOST_PER_CLASS, SIZE // fresh.classes)
    room = np.maximum(
        quota - np.bincount(exemplars.labels, minlength=fresh.classes), max(1, quota // RENEWAL)
    )
    drawn = random.permutation(len(fresh.labels))
    drawn = np.sort(drawn[_rank_in_class(fresh.labels[drawn]) < room[fresh.labels[drawn]]])

    older = grown(exemplars.values, (len(exemplars.labels), len(fresh.is_category)), np.nan)
    labels = np.concatenate([exemplars.labels, fresh.labels[drawn]])
    kept = _rank_in_class(labels[::-1])[::-1] < quota
    return fresh._replace(values=np.vstack([older, fresh.values[drawn]])[kept], labels=labels[kept])


def _rank_in_class(labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each label, how many equal ones come before it."""
    order = np.argsort(labels, kind="stable")
    rank = np.empty_like(labels)
    rank[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return rank


def topped_up(chunk: Chunk, exemplars: Chunk) -> Chunk:
    """A chunk, after the exemplars of the classes that it is short of."""
    short = (
        np.bincount(chunk.labels, minlength=chunk.classes)
        < np.bincount(exemplars.labels, minlength=chunk.classes) / 2
    )
    wanted = short[exemplars.labels]
    return chunk._replace(
        values=np.vstack([exemplars.values[wanted], chunk.values]),
        labels=np.concatenate([exemplars.labels[wanted], chunk.labels]),
    )
