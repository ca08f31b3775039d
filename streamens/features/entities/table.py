"""The history of each entity, such as a card or a terminal: its records, numbers, labels and partners."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from streamens.arrays import Bytes, Flags, Floats, Ints, Singles, Structs, grown
from streamens.compiled.bound import Call, bound, call_all
from streamens.compiled.kernel import bare, inlined
from streamens.features.entities import relations
from streamens.features.entities.relations import BUCKETS, MINUTES, MOST_RELATED, PARTNERSHIP, WAYS, Pairs
from streamens.features.focus import LARGEST
from streamens.keyed import Struct, struct
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.hashing import NOTHING, find, mixed, remove

MOST_ENTITIES = 2**21  # of all fields together
MOST_NUMBERS = 4  # that are compared with each entity's past
CANDIDATES = 8  # for eviction; the one that has been idle longest makes room
SLOW, FAST = 200, 4  # how many of an entity's latest values its means follow
LATEST = 8  # labels that are kept one by one
PRIOR = 2.0  # labels' worth of the stream's mean, in an entity's
FURTHEST = 3.0  # deviations; the most that one value moves an entity's mean, so that fraud is not its habit

COUNT, IDLE, PACE, LABELS, RATE, RECENT_RATE, LAST_LABEL, RUN_AGE, LABEL_AGE = range(9)
OF_OWN = BURST = 9
REPORT_AGE, NEIGHBOURS_RATE, RELATIONS = range(BURST + 1, BURST + 4)
RATIO, DEVIATIONS, RECENT_DEVIATIONS = range(3)  # for each number, after those
OF_ENTITY, OF_NUMBER = RELATIONS + relations.FEATURES, 3
# Notes for explanations: a bit for each of its latest labels; the field of which it has met most values
# lately; and a bit for each field whose value it meets for the first time.
LATEST_LABELS, BUSIEST, NEW_TO = range(3)

ENTITY = struct(
    hash="i8",
    seen="f8",  # the time of its latest record
    labelled="f8",  # and of the latest that has a label
    changed="f8",  # and of the first in its present run of equal labels; NaN if they have never changed
    reported="f8",  # and of the latest whose label lay far from the mean, as a rare class does; or NaN
    burst="f4",  # its records in the last few minutes
    neighbours_rate="f4",  # the worst recent rate among the entities that it met, over its latest records
    count="f4",
    pace="f4",  # the time between its latest records
    labels="f4",
    rate="f4",  # the slow mean of its labels
    recent_rate="f4",
    last_label="f4",
    latest="u1",  # a bit for each of its latest labels that was not 0, for explanations
)
MOMENTS = struct(count="f4", average="f4", deviation="f4", recent="f4")
PLACE = np.dtype([("hash", "i8"), ("row", "i8")])
GAUGES = struct(used="i8", hand="i8", evicted="i8")


class Table(NamedTuple):
    entities: Structs
    moments: Structs  # [entity, number]
    places: Structs  # a hash table of their rows
    gauges: Structs  # one element
    partnerships: Structs  # [entity, other field]
    pairs: Pairs


class Visits(NamedTuple):
    """By operation."""

    codes: Floats  # [operation, entity field]
    numbers: Floats  # [operation, number]
    times: Floats  # of the record
    targets: Floats  # of a label that counts, or NaN
    replaced: Floats  # and of the one that it replaces or withdraws
    priors: Floats  # the mean of the stream's targets
    is_record: Flags
    is_new: Flags  # whether the record still needs its features. Another partition's does not

    @classmethod
    def empty(cls, steps: int, fields: int, numbers: int) -> "Visits":
        figures = np.empty(steps), np.empty(steps), np.empty(steps), np.empty(steps)
        flags = np.empty(steps, np.bool_), np.empty(steps, np.bool_)
        return cls(np.empty((steps, fields)), np.empty((steps, numbers)), *figures, *flags)


class Met(NamedTuple):
    """The entities of the record in hand, by field."""

    keys: Ints
    rows: Ints  # in the table, or -1
    is_new: Flags  # [field, field]: whether the two meet for the first time


class EntityHistory:
    def __init__(self) -> None:
        shapes = (
            (0, ENTITY),
            ((0, 0), MOMENTS),
            (1, PLACE),
            (1, GAUGES),
            ((0, 0), PARTNERSHIP),
            ((BUCKETS, WAYS), np.uint32),
        )
        self._table = Table(*(np.zeros(shape, kind) for shape, kind in shapes))

    @property
    def evicted(self) -> int:
        return int(self._table.gauges[0].evicted)

    def visit(self, visits: Visits, learns: bool) -> tuple[Singles, Bytes]:
        features, notes, calls = self.bind(visits, learns)
        call_all(calls)
        return features, notes

    def bind(self, visits: Visits, learns: bool) -> tuple[Singles, Bytes, list[Call]]:
        """Room for what came before each new record, and the calls that fill it.

        The features are [operation, field, feature], and the notes [operation, field, note].
        """
        (steps, fields), numbers = visits.codes.shape, visits.numbers.shape[1]
        features = np.empty((steps, fields, OF_ENTITY + OF_NUMBER * numbers), np.float32)
        notes, related = np.empty((steps, fields, 3), np.uint8), min(fields, MOST_RELATED)
        if learns:
            self._reserve(int(self._table.gauges[0].used) + steps * fields, numbers, related)
        met = Met(
            np.empty(fields, np.int64), np.empty(fields, np.int64), np.empty((related, related), np.bool_)
        )
        visit = bound(_visit, self._table, visits, learns, met, features, notes)
        return features, notes, [partial(features.fill, np.nan), partial(notes.fill, 0), visit]

    def forget_labels(self) -> None:
        entities = self._table.entities
        entities[["labels", "rate", "recent_rate", "last_label", "latest", "neighbours_rate"]] = 0
        entities[["changed", "reported"]] = np.nan

    def _reserve(self, size: int, numbers: int, related: int) -> None:
        entities, moments, places, gauges, partnerships, pairs = self._table
        if len(entities) < min(size, MOST_ENTITIES):
            room = min(1 << size.bit_length(), MOST_ENTITIES)
            entities, places = grown(entities, (room,)), np.zeros(2 * room, PLACE)
            _index(entities[: gauges[0].used], places)
        moments, partnerships = (
            grown(moments, (len(entities), numbers)),
            grown(partnerships, (len(entities), related)),
        )
        self._table = Table(entities, moments, places, gauges, partnerships, pairs)

    def state(self) -> State:
        entities, moments, _, gauges, partnerships, pairs = self._table
        marked = np.flatnonzero(pairs[:, 0])
        size, hand, evicted = gauges[0].tolist()
        return {
            "entities": {name: entities[name][:size] for name in ENTITY.names or ()},
            "moments": {name: moments[name][:size] for name in MOMENTS.names or ()},
            "partnerships": {name: partnerships[name][:size] for name in PARTNERSHIP.names or ()},
            "pairs": {"places": marked, "marks": pairs[marked]},
            "hand": hand,
            "evicted": evicted,
        }

    def restore(self, state: State) -> None:
        size, numbers = checks.array(state["moments"], "count", np.float32, None, None).shape
        related = checks.array(state["partnerships"], "ever", np.float32, size, None).shape[1]
        if size > MOST_ENTITIES or numbers > MOST_NUMBERS or related > MOST_RELATED:
            raise ValueError("it holds too many entities")
        self._reserve(size, numbers, related)
        marked = checks.indices(state["pairs"], "places", None, below=BUCKETS)
        self._table.pairs[marked] = checks.array(state["pairs"], "marks", np.uint32, len(marked), WAYS)
        for key in ("entities", "moments", "partnerships"):
            array = getattr(self._table, key)
            for name in array.dtype.names or ():
                target = array[name][:size]
                target[...] = checks.array(state[key], name, target.dtype, *target.shape)
        hashes = self._table.entities["hash"][:size]
        if len(np.unique(hashes[hashes != NOTHING])) < size:
            raise ValueError("an entity is there twice, or has no hash")
        hand = checks.count(state, "hand", most=MOST_ENTITIES - 1)
        self._table.gauges[0] = size, hand, checks.count(state, "evicted")
        _index(self._table.entities[:size], self._table.places)


@bare
def entity_key(field: int, code: int) -> int:
    return mixed(mixed(field, 0), code)


@bare
def _index(entities: Structs, places: Structs) -> None:
    for row in range(len(entities)):
        place = places[find(places, entities[row].hash)]
        place["hash"], place["row"] = entities[row].hash, row


@bare
def _visit(table: Table, visits: Visits, learns: bool, met: Met, features: Singles, notes: Bytes) -> None:
    for step in range(len(visits.times)):
        has_label = not (math.isnan(visits.targets[step]) and math.isnan(visits.replaced[step]))
        changes = learns and (visits.is_record[step] or has_label)
        if not (changes or visits.is_new[step]):
            continue
        for field in range(len(met.keys)):
            met.keys[field], met.rows[field] = NOTHING, -1
            if not math.isnan(visits.codes[step, field]):
                met.keys[field] = entity_key(field, int(visits.codes[step, field]))
                place = table.places[find(table.places, met.keys[field])]
                met.rows[field] = -1 if place["hash"] == NOTHING else place["row"]
        if visits.is_new[step] or visits.is_record[step]:
            relations.find_new_pairs(table.pairs, met.keys, learns and visits.is_record[step], met.is_new)
        for field in range(len(met.keys) if visits.is_new[step] else 0):
            if met.keys[field] != NOTHING:
                _describe(table, met.rows[field], visits, step, features[step, field])
            if met.rows[field] >= 0:
                _relate(table, met, field, visits.times[step], features[step, field], notes[step, field])
        for field in range(len(met.keys) if changes else 0):
            if met.keys[field] != NOTHING:
                _change(table, met, field, visits, step)


@bare
def _change(table: Table, met: Met, field: int, visits: Visits, step: int) -> None:
    row, time, target = met.rows[field], visits.times[step], visits.targets[step]
    if row < 0 or table.entities[row].hash != met.keys[field]:  # another field's may have just evicted it
        row = _admit(table, met.keys[field], time)
    entity = table.entities[row]
    if visits.is_record[step]:
        # Partitions run apart in time. Another's record may be late, but this one's own sets the present.
        late = 0.0 if visits.is_new[step] else max(entity.seen - time, 0.0)
        idle, worst = abs(time + late - entity.seen), 0.0
        for other in range(len(met.rows)):
            if other != field and met.rows[other] >= 0:
                worst = max(worst, table.entities[met.rows[other]].recent_rate)
        entity.neighbours_rate += (worst - entity.neighbours_rate) / min(entity.count + 1, FAST)
        entity.burst = entity.burst * math.exp(-idle / MINUTES) + (math.exp(-late / MINUTES) if late else 1.0)
        if field < len(met.is_new):
            relations.add(table.partnerships[row], met.is_new[field], idle, late)
        _add_record(table, row, time + late, visits.numbers[step])
    if not math.isnan(visits.replaced[step]):
        _remove_label(entity, visits.replaced[step])
        entity.reported = np.nan if entity.reported == time else entity.reported
    if not math.isnan(target):
        _add_label(entity, time, target)
        if abs(target - visits.priors[step]) > 0.5 and not entity.reported > time:
            entity.reported = time


@bare
def _relate(table: Table, met: Met, field: int, time: float, features: Singles, notes: Bytes) -> None:
    entity = table.entities[met.rows[field]]
    idle = max(time - entity.seen, 0.0)
    features[BURST], features[REPORT_AGE] = entity.burst * math.exp(-idle / MINUTES), time - entity.reported
    features[NEIGHBOURS_RATE], notes[LATEST_LABELS] = entity.neighbours_rate, entity.latest
    if field < len(met.is_new) > 1:
        own, is_new = table.partnerships[met.rows[field]], met.is_new[field]
        notes[BUSIEST] = relations.describe(own, is_new, entity.count, idle, features[RELATIONS:])
        for other in range(len(is_new)):
            notes[NEW_TO] |= is_new[other] << other


@inlined
def _describe(table: Table, row: int, visits: Visits, step: int, features: Singles) -> None:
    time, prior = visits.times[step], visits.priors[step]
    features[COUNT] = features[LABELS] = 0
    features[RATE] = features[RECENT_RATE] = prior
    if row < 0:
        return
    entity = table.entities[row]
    features[COUNT], features[LABELS] = entity.count, entity.labels
    features[IDLE], features[PACE] = time - entity.seen, entity.pace
    if entity.labels:
        slow, fast = min(entity.labels, SLOW), min(entity.labels, FAST)
        features[RATE] = (slow * entity.rate + PRIOR * prior) / (slow + PRIOR)
        features[RECENT_RATE] = (fast * entity.recent_rate + PRIOR * prior) / (fast + PRIOR)
        features[LAST_LABEL] = entity.last_label
        features[RUN_AGE], features[LABEL_AGE] = time - entity.changed, time - entity.labelled
    for number in range(min(visits.numbers.shape[1], table.moments.shape[1])):
        moments, value, first = table.moments[row, number], visits.numbers[step, number], OF_ENTITY
        if moments.count:
            first += OF_NUMBER * number
            features[first + RATIO] = value / moments.average
            features[first + DEVIATIONS] = _deviations(moments, value)
            features[first + RECENT_DEVIATIONS] = moments.recent


@inlined
def _deviations(moments: Struct, value: float) -> float:
    """The deviation is taken as the mean's own size until there have been a few values."""
    scale = moments.deviation + abs(moments.average) / moments.count**2
    return float((value - moments.average) / scale) if value != moments.average else 0.0


@inlined
def _add_record(table: Table, row: int, time: float, numbers: Floats) -> None:
    entity = table.entities[row]
    if entity.count:
        entity.pace += (abs(time - entity.seen) - entity.pace) / min(entity.count, FAST)
    entity.count += 1
    entity.seen = time
    for number in range(len(numbers)):
        moments, value = table.moments[row, number], numbers[number]
        if math.isnan(value):
            continue
        offset = min(max(value, -LARGEST), LARGEST) - moments.average
        if moments.count:
            deviations = _deviations(moments, moments.average + offset)
            moments.recent += (min(abs(deviations), 3 * FURTHEST) - moments.recent) / min(moments.count, FAST)
            if FURTHEST < abs(deviations) < np.inf:
                offset *= FURTHEST / abs(deviations)
            moments.deviation += (abs(offset) - moments.deviation) / min(moments.count, SLOW)
        moments.count += 1
        moments.average += offset / min(moments.count, SLOW)


@inlined
def _add_label(entity: Struct, time: float, target: float) -> None:
    label = np.float32(target)
    if entity.labels and label != entity.last_label:
        entity.changed = time
    entity.labels += 1
    entity.rate += (label - entity.rate) / min(entity.labels, SLOW)
    entity.recent_rate += (label - entity.recent_rate) / min(entity.labels, FAST)
    entity.last_label, entity.labelled = label, time
    entity.latest = (entity.latest << 1 | (label != 0)) & 0xFF


@inlined
def _remove_label(entity: Struct, target: float) -> None:
    """It is taken to be the latest of its kind. The means are then rebuilt from what is left."""
    if entity.labels <= 1:
        entity.labels = entity.rate = entity.recent_rate = entity.last_label = entity.latest = 0
        entity.changed = np.nan
        return
    is_class = (target == 0 or target == 1) and 0 <= entity.rate <= 1
    entity.labels -= 1
    entity.rate += (entity.rate - target) / min(entity.labels, SLOW)
    if not is_class:
        entity.recent_rate = entity.rate
        entity.last_label = entity.rate if entity.last_label == np.float32(target) else entity.last_label
        return
    entity.rate, place = min(max(entity.rate, 0), 1), 0
    while place < LATEST and (entity.latest >> place & 1) != target:
        place += 1
    entity.latest = entity.latest >> (place + 1) << place | entity.latest & ((1 << place) - 1)
    entity.last_label, known = entity.latest & 1, int(min(entity.labels, LATEST - 1))
    for count in range(known):
        bit = entity.latest >> (known - 1 - count) & 1
        entity.recent_rate += (bit - entity.recent_rate) / min(count + 1, FAST)


@bare
def _admit(table: Table, key: int, time: float) -> int:
    entities, moments, places, gauges = table.entities, table.moments, table.places, table.gauges[0]
    row = gauges.used
    if row < len(entities):
        gauges.used += 1
    else:
        row = gauges.hand
        for other in range(gauges.hand, min(gauges.hand + CANDIDATES, len(entities))):
            row = other if _idleness(entities[other], time) > _idleness(entities[row], time) else row
        gauges.hand = (gauges.hand + CANDIDATES) % len(entities)
        gauges.evicted += 1
        remove(places, find(places, entities[row].hash))
    place, entity = places[find(places, key)], entities[row]
    place["hash"], place["row"] = key, row
    entity.hash, entity.seen, entity.labelled, entity.changed = key, time, 0, np.nan
    entity.reported, entity.burst, entity.neighbours_rate = np.nan, 0, 0
    for partnership in table.partnerships[row]:
        partnership.ever = partnership.lately = partnership.in_days = 0
    entity.latest = 0
    entity.count = entity.pace = entity.labels = entity.rate = entity.recent_rate = entity.last_label = 0
    for own in moments[row]:
        own.count = own.average = own.deviation = own.recent = 0
    return int(row)


@inlined
def _idleness(entity: Struct, time: float) -> float:
    """Over its count, so that a rush of ids that come once does not push out the regulars."""
    return float((time - entity.seen) / (1 + entity.count))
