"""Alerts, grouped by what is unusual about them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints
from streamens.cluster.consensus.spectral import hbgf
from streamens.cluster.kmeans import kmeans, nearest
from streamens.cluster.traits import Contrast, Trait, category_named
from streamens.features.design import NUMBER, Design
from streamens.features.matrix import Features

MOST_KINDS = 16
SIZES = range(12, 32, 2)  # of the base clusterings
USUAL, EXTREME = 2.0, 5.0  # deviations. Past the second all are alike: a kind is where it is strange, not how
LEAST_DEVIATION = 1e-9  # of a column that is constant among the normal records
GATHERING = 3  # times as many alerts as chance would put in a category, for it to count
FLUKE = 0.01  # the odds that any category gathers so many by chance
KEY_WEIGHT = 0.8  # enough to part the alerts of two keys that differ in nothing else
DISTINCT = 0.7  # two kinds differ by this much in some signal, or they are one


class AlertGroup(NamedTuple):
    alerts: Ints  # their places among the sample's alerts
    traits: list[Trait]


def kinds_of(
    sample: Features, is_alert: NDArray[np.bool_], causes: Floats, key: Sequence[str], seed: int
) -> list[AlertGroup]:
    """The largest first.

    `causes` is [alert, cause]: 1 for each thing that the alert was blamed on. With a `key`, each value
    of its first feature has a normal of its own.
    """
    design, random = _scaled_to_normal(sample, is_alert), np.random.default_rng(seed)
    keyed = [at for at, feature in enumerate(sample.layout) if feature.name in key[:1] and feature.categories]
    keys = np.nan_to_num(sample.values[:, keyed], nan=-1).max(axis=1, initial=-1)
    of_key = KEY_WEIGHT * (keys[is_alert, None] == np.unique(keys[is_alert]))
    signals = np.hstack([_signals(design, sample.values, is_alert), causes, of_key])
    signals = signals[:, signals.any(axis=0)]
    labels = [nearest(signals, kmeans(signals, size, random)) for size in SIZES]
    kinds = _merged(hbgf(labels, min(MOST_KINDS, len(signals)), seed=seed), signals)
    contrast = Contrast(sample, design)

    def described(alerts: Ints) -> AlertGroup:
        own = np.isin(np.arange(len(is_alert)), np.flatnonzero(is_alert)[alerts])
        names = np.unique(keys[own]).astype(np.int64)
        traits = contrast.traits(own, ~is_alert & np.isin(keys, names), "usual")
        if keyed and len(names) == 1 and names[0] >= 0:
            traits.insert(0, Trait(category_named(sample.layout[keyed[-1]], names[0]), "all"))
        return AlertGroup(alerts, traits)

    # Kinds that would read alike are one to the reader.
    alike: dict[frozenset[str], list[int]] = {}
    for kind in range(kinds.max() + 1):
        traits = described(np.flatnonzero(kinds == kind)).traits
        alike.setdefault(frozenset(trait.what for trait in traits), []).append(kind)
    found = (described(np.flatnonzero(np.isin(kinds, each))) for each in alike.values())
    return sorted(found, key=lambda kind: -len(kind.alerts))


def _scaled_to_normal(sample: Features, is_alert: NDArray[np.bool_]) -> Design:
    """The alerts' own categories need columns, but their outliers must not set the scale."""
    design = Design.of(sample)
    for column in np.flatnonzero(design.code == NUMBER):
        cells = sample.values[~is_alert, design.feature[column]]
        if len(present := cells[~np.isnan(cells)]):
            design.mean[column], design.deviation[column] = present.mean(), present.std() or LEAST_DEVIATION
    return design


def _signals(design: Design, values: Floats, is_alert: NDArray[np.bool_]) -> Floats:
    """[alert, column], from -1 to 1: 0 where it is like the normal records, so that noise parts no kind."""
    matrix = design.matrix(values)
    alerts, normal = matrix[is_alert], matrix if is_alert.all() else matrix[~is_alert]
    scores = (alerts - normal.mean(axis=0)) / np.maximum(normal.std(axis=0), LEAST_DEVIATION)
    signals = np.sign(scores) * ((np.abs(scores) - USUAL) / (EXTREME - USUAL)).clip(0, 1)
    # In a field of many categories every one is rare, so one counts only if alerts gather in it.
    at_most = (np.sqrt(np.abs(normal).sum(axis=0)) + 1) ** 2 / len(normal)  # its share, two errors up
    seen, expected = alerts.sum(axis=0), len(alerts) * at_most
    is_fluke = scipy.special.pdtrc(np.maximum(seen - 1, 0), expected) * len(seen) > FLUKE
    gathered = (seen >= GATHERING * expected) & ~is_fluke
    return np.asarray(signals * ((design.code == NUMBER) | gathered))


def _merged(kinds: Ints, signals: Floats) -> Ints:
    """Kinds that are alike become one. Each alert then joins the nearest, as the cut may have strays."""
    if kinds.max():
        tree = scipy.cluster.hierarchy.linkage(_means(kinds, signals), "average", "chebyshev")
        kinds = scipy.cluster.hierarchy.fcluster(tree, DISTINCT, "distance")[kinds] - 1
    return np.unique(nearest(signals, _means(kinds, signals)), return_inverse=True)[1]


def _means(kinds: Ints, signals: Floats) -> Floats:
    return np.array([signals[kinds == kind].mean(axis=0) for kind in range(kinds.max() + 1)])
