"""The pipeline's cluster stage: features in, a cluster id out."""

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.cluster.ensemble import Placer, fit
from streamens.cluster.groups import LEFT_OUT
from streamens.cluster.identities import Identities
from streamens.cluster.registry import chosen_method
from streamens.cluster.sample import Reservoir
from streamens.cluster.traits import Contrast
from streamens.config.cluster import MOST_CLUSTERS
from streamens.config.schema import Config
from streamens.features.matrix import Feature, Features
from streamens.features.stage import Part
from streamens.outcome import ClusterStatus, Status
from streamens.output import Coded, Fields
from streamens.state import checks
from streamens.state.state import State

WARM_UP = 128  # the first fit comes at this many records, then one at each doubling up to a whole chunk


class ClusterStage:
    """Within a chunk the clusters stand still. At its end they are fitted again, on a sample of the past."""

    layout: tuple[Feature, ...] = ()  # of the stream, for a restore

    def __init__(self, config: Config) -> None:
        self._settings = settings = config.clusters
        self._seed = config.seed
        self._count = settings.count if isinstance(settings.count, int) else None
        self._method = chosen_method(settings)
        self._sample = Reservoir(settings.chunk_size, config.seed, settings.horizon)
        self._identities = Identities(self._count)
        self._placer: Placer | None = None
        self._records = self._fitted_at = 0
        self._known: dict[int, ClusterStatus] = {}  # by id, as the latest fit that had it found it
        self._tally = np.zeros(MOST_CLUSTERS, dtype=np.int64)  # records by id

    def score(self, features: Features) -> Fields:
        return _fields(self._place(features.values))

    def advance(self, parts: list[Part]) -> Fields:
        found = [np.empty(0, dtype=np.int64)]
        for values, layout, *_ in (part.features for part in parts):
            while len(values):
                due = self._records_until_fit()
                found.append(self._take(values[:due]))
                if len(values) >= due:
                    self._refit(layout)
                values = values[due:]
        return _fields(np.concatenate(found))

    def _records_until_fit(self) -> int:
        size = self._settings.chunk_size
        doubled = max(WARM_UP, 1 << self._records.bit_length())
        due = size - self._records % size
        return min(due, doubled - self._records) if doubled < size else due

    def _take(self, values: Floats) -> Ints:
        self._sample.add(values, np.arange(self._records, self._records + len(values)))
        self._records += len(values)
        ids = self._place(values)
        self._tally += np.bincount(ids[ids != LEFT_OUT], minlength=MOST_CLUSTERS)
        return ids

    def _place(self, values: Floats) -> Ints:
        if self._placer is None:
            return np.full(len(values), LEFT_OUT)
        return self._identities.ids[self._placer.place(values)]

    def _refit(self, layout: tuple[Feature, ...]) -> None:
        values, serials = self._sample.kept()
        sample = without_time(Features(values, layout))
        before = self._placer.place(values) if self._placer else None
        random = np.random.default_rng([self._seed, self._records])
        found = fit(sample, self._count, self._method, random, before, self._settings.candidates)
        self._identities.follow(found, values, before, serials < self._fitted_at)
        self._placer, self._fitted_at = found.placer, self._records
        contrast = Contrast(sample, found.placer.regions.design)
        self._known = {id_: each._replace(cohesion=None) for id_, each in self._known.items()}
        for cluster, id_ in enumerate(self._identities.ids.tolist()):
            traits = contrast.traits(found.clusters == cluster, found.clusters != cluster)
            self._known[id_] = ClusterStatus(id_, 0, float(found.cohesion[cluster]), [*map(str, traits)])

    def describe(self, status: Status) -> Status:
        known = (self._known[id_]._replace(records=int(self._tally[id_])) for id_ in sorted(self._known))
        return status._replace(
            clusters=[each for each in known if each.records or each.cohesion is not None],
            over_cap=status.over_cap | {"cluster_ids": self._identities.reused},
        )

    def state(self) -> State:
        return {
            "count": self._count,
            "records": self._records,
            "fitted_at": self._fitted_at,
            "sample": self._sample.state(),
            "identities": self._identities.state(),
            "placer": self._placer and self._placer.state(),
            "known": [each._asdict() for each in self._known.values()],
            "tally": self._tally,
        }

    def restore(self, state: State) -> None:
        """With another `count` the ids would mean something else, so the stage starts afresh."""
        if state["count"] != self._count:
            return
        self._records, self._fitted_at = checks.count(state, "records"), checks.count(state, "fitted_at")
        self._sample.restore(state["sample"], len(self.layout))
        self._identities.restore(state["identities"], len(self.layout))
        self._placer = state["placer"] and Placer.restored(
            state["placer"], len(self.layout), self._identities.ids
        )
        self._known = {each["id"]: ClusterStatus(**each) for each in state["known"]}
        self._tally = checks.array(state, "tally", np.int64, MOST_CLUSTERS)


def _fields(ids: Ints) -> Fields:
    return {"cluster": Coded(np.where(ids == LEFT_OUT, np.nan, ids), list(range(MOST_CLUSTERS)))}


def without_time(sample: Features) -> Features:
    """The hour and the weekday are blanked, or the clusters would be the days of the week."""
    from_time = np.array([feature.from_time for feature in sample.layout], dtype=np.bool_)
    return sample._replace(values=np.where(from_time, np.nan, sample.values))
