"""Components that are missing, unused, of another version, or damaged."""

from copy import deepcopy

import numpy as np
import pytest

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.errors import CheckpointError
from streamens.state.components import Stored, restore, restoring, snapshot_of
from streamens.state.envelope import unpack
from tests.contract.cases import EVERYTHING, RECORDS, events_for, predicting, regressing
from tests.contract.streams import feed, reopened, run, stored, with_numbers
from tests.fixtures.make_components import SETTINGS
from tests.golden.pinning import is_same

SAVED = 600
WITH_CLUSTERS = EVERYTHING | {"clusters": {"count": 3, "chunk_size": 200}}


def snapshot_after(settings, events):
    return unpack(stored(run(settings, events)[1]), "test").engines[0]


def engine_from(snapshot, settings):
    engine = Engine(load_config(None, deepcopy(settings)))
    with restoring("test"):
        engine.restore(snapshot)
    return engine


class Length:
    """It was first stored in feet, then in inches, and now in millimetres."""

    migrations = (lambda state: {"inches": 12 * state["feet"]}, lambda state: {"mm": 25.4 * state["inches"]})

    def state(self):
        return {"mm": self.mm}

    def restore(self, state):
        self.mm = state["mm"]


@pytest.mark.parametrize("old", [Stored(1, {"feet": 5}), Stored(2, {"inches": 60}), Stored(3, {"mm": 1524})])
def test_a_component_goes_through_the_migrations_since_its_version(old):
    components = {"length": Length()}
    restore(components, {"length": old})
    assert snapshot_of(components) == {"length": Stored(3, {"mm": 1524})}


def test_a_newer_version_of_any_component_is_refused():
    whole = snapshot_after(WITH_CLUSTERS, RECORDS[:300])
    for name, (version, state) in whole.items():
        with pytest.raises(CheckpointError, match=f"'{name}' has version {version + 1}.*Upgrade"):
            engine_from(deepcopy(whole | {name: Stored(version + 1, state)}), WITH_CLUSTERS)


@pytest.mark.parametrize("part", ["sequence", "scaler", "exemplars"])
def test_a_model_component_that_is_missing_learns_the_history(part):
    """The history holds every label so far, so the component comes back as it was."""
    settings, name = predicting(), f"predict/model/{part}"
    whole = snapshot_after(settings, RECORDS[:SAVED])
    lacking = deepcopy({key: each for key, each in whole.items() if key != name})
    found = unpack(stored(engine_from(lacking, settings)), "test").engines[0]
    assert is_same(found, whole)


@pytest.mark.parametrize("task", ["classes", "numbers"])
def test_a_model_that_is_missing_predicts_well_from_the_first_record(task):
    settings, events = (predicting(), RECORDS) if task == "classes" else (regressing(), with_numbers(RECORDS))
    whole = snapshot_after(settings, events[:SAVED])

    def error(snapshot):
        judged = feed(engine_from(deepcopy(snapshot), settings), events[SAVED : SAVED + 40], SAVED).judged
        gaps = judged.predicted - judged.truth
        return np.mean(gaps != 0) if task == "classes" else np.median(np.abs(gaps))

    assert error({name: each for name, each in whole.items() if "/model/" not in name}) < 1.5 * error(whole)


@pytest.mark.parametrize("settings", [predicting, regressing])
def test_a_member_that_is_added_starts_trained_and_with_no_weight(settings):
    events = RECORDS if settings is predicting else with_numbers(RECORDS)
    _, before = run(settings(), events[:SAVED])
    after = reopened(before, settings(members=["decision-tree"]))
    assert after.status().expert_weights == before.status().expert_weights | {"decision-tree": 0}
    assert after.snapshot()["predict/model/members/decision-tree"].state["members"]
    first = (feed(engine, events[SAVED : SAVED + 1]).table for engine in (before, after))
    assert next(first) == next(first)


def test_components_that_are_not_in_use_are_carried_on():
    """They go on when they are wanted again, though the stream has gained a field meanwhile."""
    settings = WITH_CLUSTERS | {"labels": {"ask_rate": 0.5}}
    fewer = {key: EVERYTHING[key] for key in ("label", "id", "time", "predict", "windows")}
    fewer |= {"anomaly": {"enabled": False}, "fields": {"ignore": ["seen"]}}
    whole = snapshot_after(settings, RECORDS[:270]) | {"from a later release": Stored(9, {"x": np.ones(2)})}
    engine = engine_from(deepcopy(whole), fewer)
    feed(engine, RECORDS[270:SAVED], 270)
    carried = unpack(stored(engine), "test").engines[0]
    for name in ("anomaly", "clusters", "predict/query", "from a later release"):
        np.testing.assert_equal(carried[name], whole[name])
    output = feed(engine_from(carried, settings), RECORDS[SAVED:], SAVED).table
    assert output["cluster"].null_count == 0


def blob_of(case):
    events = events_for("events" if "event" in SETTINGS[case] else "defaults")
    events = with_numbers(events) if case.endswith("numbers") else events
    return stored(run(SETTINGS[case], events[: len(events) * 2 // 3])[1])


def arrays_in(holder, path=()):
    """Each array's place: what holds it, its key there, and the way to it."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(value, np.ndarray):
            yield holder, key, (*path, key)
        elif isinstance(value, dict | list):
            yield from arrays_in(value, (*path, key))


def with_extreme(value):
    def damage(array, random):
        array = array.copy()
        limits = np.iinfo(array.dtype)
        fitting = value % (limits.max + 1) if limits.min == 0 else np.clip(value, limits.min, limits.max)
        array.flat[random.integers(array.size)] = fitting
        return array

    return damage


FORMS = {
    "a further axis": lambda array, _: array[..., None],
    "another type": lambda array, _: np.zeros(array.shape, np.uint16),
    "no array": lambda *_: "text",
}
LENGTHS = {
    "a longer axis": lambda array, random: np.concatenate([array] * 9, axis=random.integers(array.ndim)),
    "a shorter axis": lambda array, random: np.delete(array, 0, axis=random.integers(array.ndim)),
}
INDICES = {"a large index": with_extreme(30_000), "a negative index": with_extreme(-30_000)}
# Whole numbers that are counts, hashes or marks, and never places in an array.
NOT_INDICES = {"added", "class_of", "counts", "key", "records", "seen", "tally", "trained_at"}
NOT_INDICES |= {"falls", "rises", "row", "run"}  # the clock's
NOT_INDICES |= {"count", "phase", "has_time", "reviewed", "checked"}  # of incidents and reviews
NOT_INDICES |= {
    "id",
    "flags",
    "item",
    "keys",
    "turns",
    "unasked",
    "marks",
}  # of waiting records and sampled examples
NOT_INDICES |= {"since", "streak", "reported", "overturned"}  # of the delays
NOT_INDICES |= {"until", "last_bin", "is_folded"}  # of broken fields and windows; the last is packed flags
NOT_INDICES |= {"places"}  # they are, but of the sparse weights, which are more than the large index
COUNTS = {("sample", "serials"), ("examples", "serials"), ("delays", "labels")}
# Arrays that may have fewer columns than the stream, or any number of rows.
ANY_LENGTH = {
    ("identities", "exemplars"),
    ("predict/query", "unasked"),
    ("predict/targets", "opening"),
    ("predict/review", "reviewed"),
    ("completeness", "sizes"),
    ("chunk", "values"),
    ("sample", "values"),
    ("examples", "values"),
    ("trees", "values"),
    ("regions", "centres"),
    ("panel", "likeness"),
    ("predict/model/method", "shares"),
}
DAMAGED = [case for case in SETTINGS if "predict" in SETTINGS[case]]


@pytest.mark.parametrize("case", DAMAGED)
def test_damaged_shapes_and_indices_are_refused(case):
    snapshot, random = unpack(blob_of(case), "test").engines[0], np.random.default_rng(0)
    snapshot = {name: each for name, each in snapshot.items() if name not in ("anomaly", "feedback")}
    places = [*arrays_in({name: each.state for name, each in snapshot.items()})]
    places = [places[at] for at in random.permutation(len(places))]
    kinds = {tuple(step for step in path if isinstance(step, str)): (*place,) for *place, path in places}
    accepted = set()
    for path, (holder, key) in kinds.items():
        array = holder[key]
        damages = FORMS | ({} if path[-2:] in ANY_LENGTH else LENGTHS)
        if array.dtype.kind in "iu" and path[-1] not in NOT_INDICES and path[-2:] not in COUNTS:
            damages |= INDICES
        for name, damage in damages.items() if array.size else ():
            holder[key] = damage(array, random)
            try:
                engine_from(deepcopy(snapshot), SETTINGS[case])
                accepted.add((path, name))
            except CheckpointError:
                pass
        holder[key] = array
    assert len(kinds) > 10
    assert accepted == set()


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("predict/join", ("waiting", "changed", "serial"), 10**6),
        ("predict/history", ("values",), np.inf),
        ("predict/pending", ("features",), -1e308),
        ("predict/model/scaler", ("mean",), np.nan),
    ],
)
def test_a_number_that_would_become_an_index_out_of_range_is_refused(name, path, value):
    snapshot = snapshot_after(regressing(), with_numbers(RECORDS[:200]))
    [array] = [holder[key] for holder, key, way in arrays_in(snapshot[name].state) if way == path]
    array.flat[0] = value
    with pytest.raises(CheckpointError, match=f"'{name}' is damaged"):
        engine_from(snapshot, regressing())
