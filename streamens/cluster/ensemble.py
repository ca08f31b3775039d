"""From a sample of records to clusters in which any later record can be placed."""

from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.cluster.count import find_count
from streamens.cluster.groups import LEFT_OUT, Groups
from streamens.cluster.kmeans import MOST_ROUNDS
from streamens.cluster.regions import RegionRecipe, Regions
from streamens.cluster.registry import Method
from streamens.cluster.selection import select
from streamens.config.cluster import CLUSTERINGS
from streamens.features.matrix import Feature, Features
from streamens.state import checks
from streamens.state.state import State

# Base clusters must be small to follow a curved shape: with 8 the coarsest bridged the gap between rings.
COARSEST, FINEST = 16, 40
FOCUSES = 0, 1, 2, 3
RECORDS_PER_GROUP = 6  # with fewer, the groups of different clusterings hardly overlap
ROUNDS = 5  # of k-means: more made the base clusterings better, and the consensus no better
BLUR = 12  # terms that make a sum near enough Gaussian
# The clusters in force stay unless their leak is this many times that of new ones, or ids would flicker.
TOLERANCE = 1.1


class Placer(NamedTuple):
    """A record falls in one group of each base clustering, and those groups vote on its cluster."""

    regions: Regions
    shares: list[Floats]  # for each clustering, [group, cluster]: how much of the group lies in the cluster

    def place(self, values: Floats) -> Ints:
        if not self.shares:
            return np.zeros(len(values), dtype=np.int64)
        found = zip(self.shares, self.regions.find(values), strict=True)
        return np.asarray(np.argmax(sum(shares[groups] for shares, groups in found), axis=1))

    def state(self) -> State:
        return {"regions": self.regions.state(), "shares": self.shares}

    @classmethod
    def restored(cls, state: State, features: int, ids: Ints) -> "Placer":
        regions = Regions.restored(state["regions"], features)
        return cls(
            regions, checks.arrays(state, "shares", [(len(each), len(ids)) for each in regions.centres])
        )


class Fit(NamedTuple):
    placer: Placer
    clusters: Ints  # of the sample, numbered from 0
    cohesion: Floats  # by cluster: the share of its records' fellows in base clusters that are in it too


def _base_clusterings(sample: Features, count: int, candidates: int, random: np.random.Generator) -> Regions:
    """Fine ones, which differ in size, in how they weigh the features, and in their starts."""
    finest = max(min(FINEST, len(sample.values) // RECORDS_PER_GROUP), 2 * count)
    sizes = np.geomspace(max(finest * COARSEST / FINEST, count), finest, candidates)
    return _selected(sample, sizes.round().astype(int).tolist(), ROUNDS, random)


def _selected(sample: Features, sizes: list[int], rounds: int, random: np.random.Generator) -> Regions:
    """A clustering of each size is made, and at most CLUSTERINGS are kept."""
    recipes = [RegionRecipe(size, rounds, focus) for size, focus in zip(sizes, cycle(FOCUSES))]
    regions = Regions.of(sample, recipes, random)
    if len(regions.centres) <= CLUSTERINGS:
        return regions
    kept = select(regions.find(sample.values), CLUSTERINGS)
    return Regions(regions.design, [regions.weights[at] for at in kept], [regions.centres[at] for at in kept])


def fit(
    sample: Features,
    count: int | None,
    method: Method,
    random: np.random.Generator,
    before: Ints | None = None,
    candidates: int = CLUSTERINGS,
) -> Fit:
    """`count` is None to find the number of clusters. `before` is where the last fit places the sample."""
    regions = _base_clusterings(sample, count or 2, candidates, random)
    if not regions.centres:
        return Fit(Placer(regions, []), np.zeros(len(sample.values), dtype=np.int64), np.ones(1))
    found = regions.find(sample.values)
    groups, in_force = Groups.of(found), 0 if before is None else len(np.unique(before))
    if count is None:
        blurred = partial(_blurred, regions.matrix(sample.values), candidates, random)
        count = find_count(groups, blurred, method.most_clusters, in_force)
    base = groups
    if not method.fine:
        coarse = _selected(sample, [count] * candidates, MOST_ROUNDS, random)
        base = Groups.of(coarse.find(sample.values))
    fresh = _settled(regions, found, groups, _largest(method.merge(base, count), count))
    if before is None or in_force > count:
        return fresh
    old = _settled(regions, found, groups, before)
    holds = (1 - old.cohesion).sum() <= TOLERANCE * (1 - fresh.cohesion).sum()
    return old if holds and len(old.cohesion) >= len(fresh.cohesion) else fresh


def _blurred(matrix: Floats, candidates: int, random: np.random.Generator) -> Groups:
    """Base clusterings of one cloud with the sample's covariance, which sums of random records form."""
    sums = sum(matrix[random.integers(len(matrix), size=len(matrix))] for _ in range(BLUR))
    cloud = Features(np.ascontiguousarray(sums), (Feature(""),) * matrix.shape[1])
    return Groups.of(_base_clusterings(cloud, 2, candidates, random).find(cloud.values))


def _largest(clusters: Ints, count: int) -> Ints:
    """Some methods choose the number of clusters themselves."""
    sizes = np.bincount(clusters[clusters != LEFT_OUT])
    return np.where(np.isin(clusters, np.argsort(-sizes, kind="stable")[:count]), clusters, LEFT_OUT)


def _settled(regions: Regions, found: list[Ints], groups: Groups, clusters: Ints) -> Fit:
    """The clusters as the groups' votes give them back. One that wins no record is dropped."""
    shares = groups.shares(clusters)
    winners, clusters = np.unique((groups.members @ shares).argmax(axis=1), return_inverse=True)
    tables = [np.zeros((len(centres), len(winners))) for centres in regions.centres]
    for table, own, codes, rows in zip(
        tables, found, groups.codes, groups.by_clustering(shares), strict=True
    ):
        table[own] = rows[:, winners][codes]
    mixed = groups.shares(clusters)
    records = mixed * groups.sizes[:, None]
    return Fit(Placer(regions, tables), clusters, (records * mixed).sum(axis=0) / records.sum(axis=0))
