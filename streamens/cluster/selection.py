"""Selection of base clusterings: Fern and Lin's joint criterion (2008)."""

from itertools import combinations
from numbers import Integral

import numpy as np

from streamens.arrays import Ints
from streamens.cluster.consensus.voting import nmi
from streamens.cluster.groups import Groups, Labels, overlaps
from streamens.errors import ConfigError


def select(labels: Labels, keep: int) -> Ints:
    """The places of `keep` clusterings that are good and unlike each other, in rising order.

    A clustering's quality is its mean NMI with the others, and its diversity is 1 less its mean NMI with
    those kept so far. The best is kept first, and then each time the one with the highest sum of the two.

    >>> select([[1, 1, 2, 2, 3, 3], [1, 1, 2, 2, 3, 3], [1, 1, 1, 2, 3, 3]], 2).tolist()
    [0, 2]
    """
    codes = Groups.of(labels).codes
    if isinstance(keep, bool) or not isinstance(keep, Integral) or not 1 <= keep <= len(codes):
        raise ConfigError(f"keep is a whole number from 1 to the {len(codes):,} clusterings, not {keep!r}")
    agreement = np.zeros((len(codes), len(codes)))
    for first, second in combinations(range(len(codes)), 2):
        agreement[first, second] = agreement[second, first] = nmi(overlaps(codes[first], codes[second]))
    quality = agreement.sum(axis=1) / max(len(codes) - 1, 1)
    kept = [int(quality.argmax())]
    while len(kept) < keep:
        merit = quality + 1 - agreement[kept].mean(axis=0)
        merit[kept] = -np.inf
        kept.append(int(merit.argmax()))
    return np.sort(kept)
