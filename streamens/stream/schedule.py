"""The join's compiled loop: from events to operations.

A label counts in the features as soon as it arrives. Where silence is negative, the models get a record
only at the ripe age, with its label or as a negative, so that no positive is learnt without the negatives
of its own age. Whatever comes later replaces what each of them was given.
"""

import math

import numpy as np

from streamens.arrays import Flags, Floats
from streamens.compiled.kernel import bare
from streamens.keyed import Struct
from streamens.stream.book import (
    AGAIN,
    CARRIED,
    CORRECTED,
    DONE,
    DROPPED,
    EARLY,
    EVERY_EFFECT,
    EXPIRED,
    KEPT,
    LEARNT,
    LEDGER_FULL,
    MOST_AT_ONCE,
    NEGATIVE_UNNAMED,
    OPERATIONS_FULL,
    PARKED_FULL,
    RETRACTED,
    UNMATCHED,
    UNREPORTED,
    WITHHELD,
    Book,
    Events,
)
from streamens.stream.delays import NEGATIVE, NOTHING_SAID, UNDECIDED, age, observe, review
from streamens.stream.hashing import NOTHING
from streamens.stream.intake import OTHER_CLASS, WITHDRAWN
from streamens.stream.ledger import (
    CLOSED,
    HELD,
    NOWHERE,
    Ring,
    append,
    drop_oldest,
    entry_at,
    forget_id,
    place_at,
    place_of,
)
from streamens.stream.operations import (
    ASSUMED,
    COUNTED,
    JUDGED,
    LEARN,
    NO_SLOT,
    NOTE,
    OWN,
    REPEATED,
    SCORE,
    SELF_CONTAINED,
    TAUGHT,
    WAITS,
    Operations,
)
from streamens.stream.sampling import uniform


@bare
def plan(
    book: Book, events: Events, operations: Operations, is_new: Flags, is_example: Flags
) -> tuple[int, int, int]:
    """Take the events, or go on with them. The flags get the new records, and the carried labels.

    Gives why it stopped, how many operations there are, and the serial of the oldest record that waits.
    """
    now, ring = book.gauges[0], book.waiting
    if now.is_done:
        now.event = now.cause = now.count = 0
    stop = _take_events(book, events, operations, is_new, is_example)
    now.is_done = stop == DONE
    return (
        stop,
        now.count,
        entry_at(ring, ring.ends[0])["serial"] if ring.ends[0] < ring.ends[1] else now.records,
    )


@bare
def _take_events(book: Book, events: Events, operations: Operations, is_new: Flags, is_example: Flags) -> int:
    settings, now = book.settings[0], book.gauges[0]
    while True:
        stop, event = _settle(book, operations), now.event
        if stop or event == len(events.labels):
            return stop
        now.cause = event
        if not events.is_record[event]:
            stop = _take_label(book, operations, events, event, is_example)
        elif settings.has_time and events.seconds[event] > now.clock:
            _move_clock(book, events.seconds[event])
            continue  # what falls due by the record's time comes before it
        elif place_of(book.waiting, events.ids[event]) != NOWHERE:
            _take_repeat(book, operations, place_of(book.waiting, events.ids[event]), events.labels[event])
        else:
            stop = _take_record(book, operations, events, event)
            is_new[event] = True
        if stop:
            return stop
        now.event += 1


@bare
def _move_clock(book: Book, seconds: float) -> None:
    now, ring = book.gauges[0], book.waiting
    for number in range(ring.ends[0], ring.ends[1] if now.clock == -np.inf else 0):
        place = place_at(ring, number)  # records that came before any time are taken to be of the first
        ring.entries[place]["time"], ring.is_changed[place] = seconds, True
    age(book.delays[0], seconds - now.clock)
    now.clock = seconds


@bare
def _take_back_leap(ring: Ring, time: float) -> None:
    """The latest records are no later than the one that follows them."""
    number = ring.ends[1] - 1
    while number >= ring.ends[0] and entry_at(ring, number)["time"] > time:
        place = place_at(ring, number)
        ring.entries[place]["time"], ring.is_changed[place] = time, True
        number -= 1


@bare
def _take_record(book: Book, operations: Operations, events: Events, event: int) -> int:
    settings, now, delays, ring = book.settings[0], book.gauges[0], book.delays[0], book.waiting
    serial, own = now.records, _own_label(book, events.labels[event])
    truth = _own_label(book, events.truth[event]) if settings.has_truth else own
    if truth == OTHER_CLASS and math.isnan(now.negative):
        return NEGATIVE_UNNAMED
    truth = now.negative if truth == OTHER_CLASS else truth
    waits = not now.thinnings or uniform(serial, settings.seed + 1) < KEPT**now.thinnings
    while waits and ring.ends[1] - ring.ends[0] >= min(settings.most, len(ring.entries)):
        if ring.ends[1] - ring.ends[0] < settings.most or (
            settings.samples and _is_needed(book, ring.ends[0])
        ):
            return LEDGER_FULL
        _forget_oldest(book)

    if math.isnan(own) and settings.reads_silence and delays.silence == NOTHING_SAID and not now.is_named:
        delays.silence, delays.since = UNDECIDED, serial
    if not (settings.has_truth or delays.silence == NOTHING_SAID):
        truth = np.nan  # it is judged with the silent records of its age
    if not settings.has_time:
        age(delays, 1.0)
        now.clock = serial
    time = now.clock + events.leads[event]
    _take_back_leap(ring, time)
    effects = WAITS * waits | JUDGED * (not math.isnan(truth)) | OWN * (waits and not math.isnan(own))
    _emit(book, operations, serial, time, effects, truth, np.nan)["kind"] = SCORE
    now.records += 1
    if not waits:
        book.outcomes[EXPIRED] += 1
        return DONE

    place = append(ring, serial, events.ids[event], time)
    entry = ring.entries[place]
    entry["own"], entry["flags"] = own, 0 if settings.has_truth else effects & JUDGED
    if not math.isnan(own):
        is_withheld = settings.fraction < 1 and uniform(serial, settings.seed) >= settings.fraction
        entry["flags"] |= HELD * (not is_withheld)
        book.outcomes[WITHHELD] += is_withheld
    parked = place_of(book.parked, events.ids[event])
    if parked != NOWHERE:
        forget_id(book.parked, parked)
        early = book.parked.entries[parked]["label"]
        if not math.isnan(early) and math.isnan(own):
            book.outcomes[EARLY] += 1
            _arrive(book, operations, place, early, 0)
    now.admitted += 1
    if now.thinnings and now.admitted % settings.most == 0:
        now.thinnings -= not _is_needed(book, ring.ends[1] - int(KEPT**2 * settings.most) - 1)
    return DONE


@bare
def _own_label(book: Book, label: float) -> float:
    """A record that carries a negative label shows that the empty ones are not meant as such."""
    delays = book.delays[0]
    if label >= 0 and label != book.settings[0].positive and book.settings[0].reads_silence:
        if not delays.reported and delays.final == np.inf and not book.settings[0].has_truth:
            delays.silence = NOTHING_SAID
        return _class_of(book, label)
    return label


@bare
def _class_of(book: Book, label: float) -> float:
    """The first class other than the positive is the one that silence stands for, whatever it was called."""
    now = book.gauges[0]
    if book.settings[0].reads_silence and label != book.settings[0].positive and not now.is_named:
        now.is_named, now.synonym = True, label
        now.negative = label if math.isnan(now.negative) else now.negative
    return float(now.negative if label == now.synonym else label)


@bare
def _take_repeat(book: Book, operations: Operations, place: int, label: float) -> None:
    """Its label counts only if it is new, so that a redelivery cannot undo a correction."""
    entry, label = book.waiting.entries[place], _own_label(book, label)
    book.gauges[0].repeats += 1
    _emit(book, operations, entry["serial"], entry["time"], REPEATED, np.nan, np.nan)
    if not math.isnan(label) and label != entry["own"]:
        _arrive(book, operations, place, label, 0)
        entry["own"] = label


@bare
def _take_label(book: Book, operations: Operations, events: Events, event: int, is_example: Flags) -> int:
    now, delays, parked = book.gauges[0], book.delays[0], book.parked
    key, label = events.ids[event], events.labels[event]
    if math.isnan(label):
        return DONE
    label = np.nan if label == WITHDRAWN else _class_of(book, label)
    place = place_of(book.waiting, key)
    if place != NOWHERE:
        _arrive(book, operations, place, label, 0)
        return DONE
    place = place_of(parked, key)
    if place != NOWHERE:
        if not math.isnan(parked.entries[place]["label"]) or not parked.entries[place]["flags"]:
            parked.entries[place]["label"], parked.is_changed[place] = label, True
        book.outcomes[AGAIN] += 1
        return DONE
    while key != NOTHING and parked.ends[1] - parked.ends[0] >= min(
        book.settings[0].most_parked, len(parked.entries)
    ):
        if parked.ends[1] - parked.ends[0] < book.settings[0].most_parked:
            return PARKED_FULL
        oldest = entry_at(parked, parked.ends[0])
        book.outcomes[DROPPED] += oldest["id"] != NOTHING and not math.isnan(oldest["label"])
        drop_oldest(parked)

    if delays.silence == UNDECIDED and now.is_named:
        delays.silence = NOTHING_SAID
    has_negatives = delays.silence == NOTHING_SAID or book.outcomes[UNREPORTED] > 0
    is_example[event] = is_carried = events.is_complete[event] and has_negatives and not math.isnan(label)
    if is_carried:
        _emit(book, operations, SELF_CONTAINED, now.clock, COUNTED | TAUGHT, label, np.nan)
    book.outcomes[CARRIED if is_carried else UNMATCHED] += 1
    book.outcomes[DROPPED] += key == NOTHING and not is_carried
    if key != NOTHING:
        entry = parked.entries[append(parked, now.parked, key, now.clock)]
        entry["label"], entry["flags"] = (np.nan, TAUGHT) if is_carried else (label, 0)
        now.parked += 1
    return DONE


@bare
def _arrive(book: Book, operations: Operations, place: int, label: float, origin: int) -> None:
    """A record's label has come, or with NaN is withdrawn. `origin` is OWN, or 0 for an event."""
    settings, now, delays = book.settings[0], book.gauges[0], book.delays[0]
    entry = book.waiting.entries[place]
    flags, is_withdrawn = entry["flags"], math.isnan(label)
    said = np.nan if flags & ASSUMED else entry["label"]
    held = entry["own"] if flags & HELD and not origin else np.nan  # an event overtakes it
    if flags & CLOSED or label == said or (is_withdrawn and math.isnan(said) and math.isnan(held)):
        book.outcomes[AGAIN] += 1
        return
    if not math.isnan(said) or not (math.isnan(held) or held == label):
        book.outcomes[RETRACTED if is_withdrawn else CORRECTED] += 1
    if not is_withdrawn and (settings.has_ids or delays.silence != NOTHING_SAID):
        is_positive = label == settings.positive
        if not origin:
            delays.streak = (delays.streak + 1) * is_positive
            delays.reported += is_positive
        # A positive in its own record says how long reports take only if that is how all of them come.
        is_report = is_positive and not (origin and (now.is_named or delays.final < np.inf))
        delay = now.clock - entry["time"] if now.clock > entry["time"] else 0.0
        if origin and settings.is_delay_timed:  # a pause in the stream does not make it slower
            delay = settings.delay
        delays.overturned += is_report and delays.silence == NEGATIVE and entry["own"] == said == now.negative
        if observe(delays, delay, is_positive, is_report):
            _review(book)

    entry["flags"] &= ~(HELD | ASSUMED) & 0xFF
    if is_withdrawn and flags & TAUGHT and delays.silence == NEGATIVE and not math.isnan(now.negative):
        label = now.negative
        entry["flags"] |= ASSUMED
    before = entry["label"] if flags & COUNTED else entry["own"]
    if flags & EVERY_EFFECT and label != before:
        effects = entry["flags"] & (EVERY_EFFECT | ASSUMED)
        _emit(book, operations, entry["serial"], entry["time"], effects, label, before)
    entry["label"], book.waiting.is_changed[place] = label, True
    if math.isnan(label):
        entry["flags"] = 0
    _give(book, operations, place, origin | (EVERY_EFFECT if delays.silence == NOTHING_SAID else COUNTED))


@bare
def hear_of(book: Book, waits: Floats) -> None:
    """Take the delays of reports that went to other partitions."""
    for wait in waits:
        book.delays[0].reported += 1
        if observe(book.delays[0], wait if wait > 0 else 0.0, True, True):
            _review(book)


@bare
def _review(book: Book) -> None:
    now, delays, ring = book.gauges[0], book.delays[0], book.waiting
    review(delays, ring, now.clock, now.records, book.settings[0].reads_silence)
    if delays.since < 0:
        now.unripe = now.young = first = ring.ends[0]
        while first < ring.ends[1] - 1 and entry_at(ring, first)["flags"] & TAUGHT:
            first += 1
        delays.since, delays.ripe = entry_at(ring, first)["serial"], now.clock - entry_at(ring, first)["time"]
        age(delays, 0.0)


@bare
def _give(book: Book, operations: Operations, place: int, effects: int) -> None:
    """Let the record's label have those of these effects that it has not had yet."""
    entry = book.waiting.entries[place]
    effects &= ~(entry["flags"] & EVERY_EFFECT | JUDGED * book.settings[0].has_truth)
    if effects & EVERY_EFFECT and not math.isnan(entry["label"]):
        origin = entry["flags"] & ASSUMED
        _emit(book, operations, entry["serial"], entry["time"], effects | origin, entry["label"], np.nan)
        entry["flags"] |= effects & EVERY_EFFECT
        book.waiting.is_changed[place] = True


@bare
def _settle(book: Book, operations: Operations) -> int:
    """Do all that has fallen due. Three cursors go through the ledger, and the oldest entries leave it."""
    now, delays, ring = book.gauges[0], book.delays[0], book.waiting
    while now.count + MOST_AT_ONCE <= len(operations):
        if now.held < ring.ends[1] and _is_released(book, entry_at(ring, now.held)):
            if entry_at(ring, now.held)["flags"] & HELD:
                _arrive(book, operations, place_at(ring, now.held), entry_at(ring, now.held)["own"], OWN)
            now.held += 1
        elif delays.doubted:
            _step_back(book, operations)
        elif now.unripe < ring.ends[1] and _has_aged(book, entry_at(ring, now.unripe), delays.ripe):
            entry = entry_at(ring, now.unripe)
            if delays.silence == NEGATIVE and math.isnan(entry["label"]) and not entry["flags"] & CLOSED:
                if math.isnan(now.negative):
                    return NEGATIVE_UNNAMED
                entry["label"] = now.negative
                entry["flags"] |= ASSUMED
            _give(book, operations, place_at(ring, now.unripe), COUNTED | TAUGHT)
            now.unripe += 1
        elif now.young < now.unripe and _has_aged(book, entry_at(ring, now.young), delays.mature):
            if delays.silence == NEGATIVE or not entry_at(ring, now.young)["flags"] & ASSUMED:
                _give(book, operations, place_at(ring, now.young), JUDGED)
            now.young += 1
        elif ring.ends[0] < now.held and _is_done_with(book, ring.ends[0]):
            _forget_oldest(book)
        else:
            return DONE
    return OPERATIONS_FULL


@bare
def _step_back(book: Book, operations: Operations) -> None:
    """The models forget the latest ripe record, if it was learnt too young. It then ripens again."""
    now, delays, ring = book.gauges[0], book.delays[0], book.waiting
    if now.unripe <= ring.ends[0] or now.clock - entry_at(ring, now.unripe - 1)["time"] >= delays.doubted:
        delays.doubted = 0
        return
    now.unripe -= 1
    place = place_at(ring, now.unripe)
    entry = ring.entries[place]
    if entry["flags"] & TAUGHT and not entry["flags"] & CLOSED:
        _emit(book, operations, entry["serial"], entry["time"], TAUGHT, np.nan, entry["label"])
        entry["flags"] &= ~TAUGHT & 0xFF
        ring.is_changed[place] = True


@bare
def _is_released(book: Book, entry: Struct) -> bool:
    """A delay in records ends just after a record is scored, and a delay in time just before."""
    settings, now = book.settings[0], book.gauges[0]
    if not entry["flags"] & HELD:
        return True
    if settings.is_delay_timed:
        return bool(now.clock >= entry["time"] + settings.delay)
    return bool(now.records - entry["serial"] > settings.delay)


@bare
def _has_aged(book: Book, entry: Struct, least: float) -> bool:
    silence, least = book.delays[0].silence, min(least, book.settings[0].horizon)
    if silence != NEGATIVE:
        return bool(silence == NOTHING_SAID)
    return not entry["flags"] & HELD and book.gauges[0].clock - entry["time"] >= least


@bare
def _is_done_with(book: Book, number: int) -> bool:
    settings, now = book.settings[0], book.gauges[0]
    is_too_old = now.clock - entry_at(book.waiting, number)["time"] > settings.horizon
    return bool(is_too_old or (not settings.has_ids and number < now.young))


@bare
def _is_needed(book: Book, number: int) -> bool:
    """Whether the entry's label is likely still to come."""
    if number < book.waiting.ends[0]:
        return False
    entry = entry_at(book.waiting, number)
    return bool(entry["flags"] & HELD or book.gauges[0].clock - entry["time"] < book.delays[0].mature)


@bare
def _forget_oldest(book: Book) -> None:
    now, ring = book.gauges[0], book.waiting
    flags = entry_at(ring, ring.ends[0])["flags"]
    book.outcomes[EXPIRED] += bool(flags & HELD) or (book.settings[0].has_ids and not flags & EVERY_EFFECT)
    drop_oldest(ring)
    first = ring.ends[0]
    now.held, now.unripe, now.young = max(now.held, first), max(now.unripe, first), max(now.young, first)


@bare
def _emit(
    book: Book, operations: Operations, serial: int, time: float, effects: int, label: float, replaced: float
) -> Struct:
    now = book.gauges[0]
    operation = operations[now.count]
    learns = effects & TAUGHT and not math.isnan(label)
    operation["serial"], operation["scored"], operation["time"] = serial, now.records, time
    operation["label"], operation["replaced"], operation["event"] = label, replaced, now.cause
    operation["kind"], operation["effects"], operation["slot"] = LEARN if learns else NOTE, effects, NO_SLOT
    operation["target"] = operation["replaced_target"] = np.nan
    if learns:
        book.outcomes[UNREPORTED if effects & ASSUMED else LEARNT] += 1
    now.count += 1
    return operation
