"""The join: it finds the record that each label is about, and decides when that label takes effect."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Ints
from streamens.compiled.bound import bound
from streamens.config.duration import seconds
from streamens.config.schema import Config
from streamens.outcome import Silence
from streamens.state import checks
from streamens.state.components import Snapshot, read, restore
from streamens.state.state import State
from streamens.stream import book
from streamens.stream.book import EVERY_EFFECT, GAUGES, KEPT, OUTCOMES, SETTINGS, Book, Events
from streamens.stream.delays import DELAYS, NEGATIVE, NOTHING_SAID
from streamens.stream.hashing import hashed_keys
from streamens.stream.intake import Admitted
from streamens.stream.ledger import CLOSED, ENTRY, HELD, Ledger
from streamens.stream.operations import JUDGED, OPERATION, TAUGHT, Operations
from streamens.stream.parsing.classes import Classes, opposite_of
from streamens.stream.parsing.columns import bytes_of_list
from streamens.stream.sampling import uniforms
from streamens.stream.schedule import hear_of, plan

LONGEST_WAIT = 180 * 86_400.0  # card networks allow most disputes 120 days, and a verdict takes weeks more
FEW_WAITING = 100_000  # the most labels that wait for a record; and records, where no label is learnt by id
UNMATCHED_TO_WARN = 10  # fewer may just be a little ahead of their records
CURSORS = ("held", "unripe", "young")


class Joined(NamedTuple):
    operations: Operations
    is_new: Flags  # by event: a record that has not come before
    is_example: Flags  # by event: a label that is learnt with its own features
    oldest: int  # the serial of the first record that a later batch may ask for


class JoinRules(NamedTuple):
    """What differs between joining labels and joining anomaly feedback."""

    has_ids: bool
    most_waiting: int
    is_of_labels: bool

    @classmethod
    def for_labels(cls, config: Config) -> "JoinRules":
        has_ids, most = config.id is not None, config.labels.max_waiting
        waits_long = config.label is not None and (has_ids or isinstance(config.labels.delay, str))
        return cls(has_ids, most if waits_long else min(most, FEW_WAITING), config.label is not None)

    @classmethod
    def for_feedback(cls, config: Config) -> "JoinRules":
        return cls(config.event is not None, min(config.labels.max_waiting, FEW_WAITING), False)


def _with_ledger(state: State) -> State:
    """Version 1 kept lists of ids, and of the labels that were held back. It did not keep times by id."""
    records, held = state["records"], state["holdback"]
    matcher = state["matcher"] or {"recent": [], "unanswered": [], "parked": [], "parked_answers": []}
    recent = np.arange(records - len(matcher["recent"]), records)
    waiting = _blank_entries(np.union1d(recent, checks.indices(held, "serials", None, below=records)))
    waiting["flags"][:], waiting["time"][:] = CLOSED | EVERY_EFFECT, held["clock"]
    places = np.searchsorted(waiting["serial"], recent)
    waiting["id"][places] = hashed_keys(*bytes_of_list(matcher["recent"]))
    waiting["flags"][np.isin(waiting["serial"], matcher["unanswered"])] = 0
    if timed := state.get("times"):
        is_timed = np.isin(timed["serials"], waiting["serial"]) & ~np.isnan(timed["times"])
        waiting["time"][np.searchsorted(waiting["serial"], timed["serials"][is_timed])] = timed["times"][
            is_timed
        ]
    places = np.searchsorted(waiting["serial"], held["serials"])
    waiting["flags"][places], waiting["own"][places] = HELD | JUDGED, held["labels"]
    waiting["time"][places] = held["times"]
    waiting["time"] = np.minimum.accumulate(waiting["time"][::-1])[::-1]

    parked = _blank_entries(np.arange(len(matcher["parked"])))
    parked["id"] = hashed_keys(*bytes_of_list(matcher["parked"]))
    parked["label"] = np.array(matcher["parked_answers"], np.float64)
    parked["flags"][:] = TAUGHT * np.isnan(parked["label"])
    gauges = dict.fromkeys(("repeats", "thinnings", *CURSORS), 0) | {"admitted": records}
    return {
        "gauges": gauges | {"records": records, "parked": len(parked["id"]), "clock": held["clock"]},
        "has_time": held["clock"] > -np.inf,
        "silence": None,
        "outcomes": dict.fromkeys(OUTCOMES, 0) | state["outcomes"],
        **{
            name: {"first": 0, "count": len(entries["id"]), "blocks": [], "changed": entries}
            for name, entries in {"waiting": waiting, "parked": parked}.items()
        },
    }


def _blank_entries(serials: Ints) -> State:
    entries = {name: np.zeros(len(serials), ENTRY[name]) for name in ENTRY.names or ()}
    entries["serial"][:], entries["label"][:], entries["own"][:] = serials, np.nan, np.nan
    return entries


class Join:
    """It also counts what became of each label, and knows a record that comes again by its id."""

    migrations = (_with_ledger,)

    def __init__(self, config: Config, rules: JoinRules, classes: Classes) -> None:
        labels, self._classes = config.labels, classes
        self._positive = config.predict.positive if rules.is_of_labels else None
        self._awaits_positive, is_timed = self._positive is not None, isinstance(labels.delay, str)
        delay = seconds(labels.delay, "labels.delay") if isinstance(labels.delay, str) else labels.delay
        final = np.inf if labels.final_after is None else seconds(labels.final_after, "labels.final_after")
        self._settings, self._gauges, self._delays = (
            np.zeros(1, each) for each in (SETTINGS, GAUGES, DELAYS)
        )
        settings = self._settings[0]
        settings.has_time, settings.has_ids = config.time is not None, rules.has_ids
        settings.has_truth = rules.is_of_labels and labels.truth is not None
        settings.reads_silence = self._positive is not None and labels.fraction == 1 and not labels.ask_rate
        settings.samples, settings.is_delay_timed, settings.delay = rules.is_of_labels, is_timed, delay
        settings.horizon = np.inf if config.time is None else LONGEST_WAIT if final == np.inf else final
        settings.fraction, settings.seed = labels.fraction if rules.is_of_labels else 1, config.seed
        settings.most = rules.most_waiting if is_timed else max(rules.most_waiting, int(delay) + 1)
        settings.most_parked, settings.positive = min(rules.most_waiting, FEW_WAITING), np.nan
        self._gauges[["clock", "negative", "synonym"]] = -np.inf, np.nan, np.nan
        # Until labels show how long they take, any record may be about to get one.
        self._delays[["final", "usual", "ripe", "mature"]] = (
            final,
            final,
            final,
            final if config.event is not None else 0,
        )
        if final < np.inf and settings.reads_silence:
            self._delays[["silence", "mature"]] = NEGATIVE, final
        self._delays["has_reviews"] = config.reviews
        self._outcomes = np.zeros(len(OUTCOMES), np.int64)
        self._waiting, self._parked = Ledger(rules.has_ids), Ledger(rules.has_ids)
        is_short = not (rules.has_ids or is_timed or settings.reads_silence)
        # The most records that a label may wait for. A sample of the records may wait any number.
        self.span = (
            int(delay) if is_short else checks.MOST_COUNTED if rules.is_of_labels else int(settings.most)
        )

    @property
    def records(self) -> int:
        return int(self._gauges["records"][0])

    @property
    def repeats(self) -> int:
        return int(self._gauges["repeats"][0])

    @property
    def time(self) -> float:
        return float(self._gauges["clock"][0]) if self._settings["has_time"][0] else -np.inf

    @property
    def outcomes(self) -> dict[str, int]:
        return dict(zip(OUTCOMES, self._outcomes.tolist(), strict=True))

    def advance(self, admitted: Admitted, labels: Floats) -> Joined:
        return self.bind(admitted, labels)()

    def bind(self, admitted: Admitted, labels: Floats) -> Callable[[], Joined]:
        """Each call takes the events that the arrays then hold, and overwrites what the last one gave."""
        truth = labels if admitted.truth is None else admitted.truth
        clock = admitted.clock
        events = Events(
            admitted.is_record, admitted.ids, clock.elapsed, clock.lead, labels, truth, admitted.is_complete
        )
        operations = np.empty(2 * len(labels) + 2 * book.MOST_AT_ONCE, OPERATION)
        is_new, is_example = flags = np.empty((2, len(labels)), np.bool_)
        go_on = bound(plan, self._book(), events, operations, is_new, is_example)

        def advance() -> Joined:
            nonlocal go_on, operations
            if self._awaits_positive and (code := self._classes.code_of(str(self._positive))) >= 0:
                self._settings["positive"], self._awaits_positive = code, False
            flags.fill(False)
            while True:
                stop, made, oldest = go_on()
                if stop == book.DONE:
                    return Joined(operations[:made], is_new, is_example, oldest)
                if stop == book.OPERATIONS_FULL:
                    operations = np.concatenate([operations.view(np.uint8)] * 2).view(OPERATION)
                else:
                    self._see_to(stop)
                go_on = bound(plan, self._book(), events, operations, is_new, is_example)

        return advance

    def hear_of(self, reports: Operations) -> None:
        """Other partitions' late positives show what silence means here too, and show it sooner."""
        settings = self._settings[0]
        if self._positive is not None and settings.reads_silence and self._delays[0].silence != NOTHING_SAID:
            times = reports["time"][reports["label"] == self._classes.code_of(self._positive)]
            hear_of(self._book(), np.ascontiguousarray(self._gauges["clock"][0] - times))

    def _book(self) -> Book:
        rings = self._waiting.ring, self._parked.ring
        return Book(self._settings, self._gauges, self._delays, self._outcomes, *rings)

    def _see_to(self, stop: int) -> None:
        settings = self._settings[0]
        if stop == book.NEGATIVE_UNNAMED:
            self._gauges["negative"] = max(self._classes.encode(opposite_of(str(self._positive))), 0)
        elif stop == book.PARKED_FULL:
            self._parked.enlarge(int(settings.most_parked))
        elif len(self._waiting) < settings.most:
            self._waiting.enlarge(int(settings.most))
        else:
            self._thin()

    def _thin(self) -> None:
        """Keep an even sample of the waiting records, so that labels can still be learnt however late."""
        now, cursors = self._gauges[0], self._cursors()
        now.thinnings += 1
        kept = uniforms(self._waiting.column("serial"), int(self._settings[0].seed) + 1) < KEPT**now.thinnings
        self._outcomes[book.EXPIRED] += np.count_nonzero(self._waiting.column("flags")[~kept] & TAUGHT == 0)
        self._waiting.keep(kept)
        self._set_cursors(cursors)

    def _cursors(self) -> dict[str, int]:
        """As serials, which outlast the entries' numbers."""
        return {name: self._waiting.serial_at(int(self._gauges[name][0]), self.records) for name in CURSORS}

    def _set_cursors(self, serials: State) -> None:
        for name in CURSORS:
            self._gauges[name] = self._waiting.number_from(checks.count(serials, name))

    def silence(self) -> Silence | None:
        """What is assumed of records with no label, if anything."""
        delays = self._delays[0]
        if delays.silence != NEGATIVE or delays.mature == np.inf:
            return None
        ripe, mature = (float(min(age, self._settings[0].horizon)) for age in (delays.ripe, delays.mature))
        return Silence(ripe, mature, self.records - self._cursors()["young"])

    def over_cap(self) -> dict[str, int]:
        return {"waiting_records": self.records - int(self._gauges["admitted"][0])}

    def warnings(self) -> list[str]:
        outcomes, warnings = self.outcomes, []
        if outcomes["unmatched"] - outcomes["early"] >= UNMATCHED_TO_WARN:
            warnings.append(
                "Some labels found no record with their id, and bring too few fields to be learnt without "
                "one. They are counted as unmatched. Check the ids, and that labels.max_waiting is large "
                "enough."
            )
        if self.repeats > max(self.records, UNMATCHED_TO_WARN):
            warnings.append(
                "Most records repeat an earlier record's id. Each got that record's answer, and was not "
                "counted again. Check that `id` names the record, and not its customer or host."
            )
        return warnings

    def state(self) -> State:
        now, delays = self._gauges[0], self._delays[0]
        counts = {name: int(now[name]) for name in ("records", "repeats", "admitted", "thinnings", "parked")}
        classes = {name: now[name].item() for name in ("negative", "synonym", "is_named")}
        return {
            "gauges": counts | self._cursors() | {"clock": float(now.clock)},
            "has_time": bool(self._settings[0].has_time),
            "silence": {
                "positive": self._positive,
                "classes": classes,
                "delays": {name: self._delays[name] for name in DELAYS.names or ()}
                if delays.labels or delays.silence
                else None,
            },
            "outcomes": self.outcomes,
            "waiting": self._waiting.state(),
            "parked": self._parked.state(),
        }

    def restore(self, state: State) -> None:
        settings, now = self._settings[0], self._gauges[0]
        for name in ("records", "repeats", "admitted", "thinnings", "parked"):
            now[name] = checks.count(state["gauges"], name)
        now.clock = float(state["gauges"]["clock"])
        self._outcomes[:] = [checks.count(state["outcomes"], name) for name in OUTCOMES]
        self._waiting.restore(state["waiting"])
        self._parked.restore(state["parked"])
        self._set_cursors(state["gauges"])
        if state["has_time"] != settings.has_time or not (settings.has_time or now.clock > -np.inf):
            self._start_clock()
        self._restore_silence(state["silence"])
        self._check()

    def _start_clock(self) -> None:
        """For a time field that is new, or gone."""
        entries, _, is_changed, _ = self._waiting.ring
        has_time = self._settings[0].has_time
        entries["time"], is_changed[:] = -np.inf if has_time else entries["serial"], True
        self._gauges["clock"] = -np.inf if has_time else self.records - 1

    def _restore_silence(self, state: State | None) -> None:
        settings, now, delays = self._settings[0], self._gauges[0], self._delays[0]
        if not state or state["positive"] != self._positive:
            delays.labels = self.outcomes["learnt"]  # or the stored records would all seem unlabelled
            positive = self._classes.code_of(self._positive or "")
            others = [code for code in range(len(self._classes.names)) if code != positive]
            if others and settings.reads_silence:
                now.negative, now.synonym, now.is_named = others[0], others[0], True
            return
        for name, value in state["classes"].items():
            now[name] = value
        if state["delays"]:
            final, has_reviews = delays.final, delays.has_reviews
            for name in DELAYS.names or ():
                target = self._delays[name]
                target[...] = checks.array(state["delays"], name, target.dtype, *target.shape)
            delays.has_reviews = has_reviews
            checks.within("silence", self._delays["silence"], below=NEGATIVE + 1)
            delays.final, delays.ripe, delays.mature = (
                final,
                min(delays.ripe, final),
                min(delays.mature, final),
            )
            if not settings.reads_silence:
                delays.silence = NOTHING_SAID
            elif final < np.inf and delays.silence != NEGATIVE:
                delays.silence, delays.ripe, delays.mature = NEGATIVE, final, final
                now.unripe = now.young = 0

    def _check(self) -> None:
        serials = self._waiting.column("serial")
        checks.within("serials", serials, below=self.records)
        checks.within("serials", self._parked.column("serial"), below=int(self._gauges["parked"][0]))
        if (np.diff(serials) <= 0).any():
            raise ValueError("its waiting records are not in order")

    def check_classes(self) -> None:
        """Kernels index by the classes' codes."""
        now, waiting = self._gauges[0], self._waiting
        for codes in (
            waiting.column("label"),
            waiting.column("own"),
            self._parked.column("label"),
            np.array([now.negative]),
        ):
            checks.within("labels", codes[~np.isnan(codes)], below=len(self._classes.names))

    def resume(self, snapshot: Snapshot, name: str, records: int) -> None:
        """Go on after so many records, from the snapshot's component if that had followed them all."""
        if name in snapshot and read(snapshot, name, Join)["gauges"]["records"] == records:
            restore({name: self}, snapshot)
        else:
            self._gauges[["records", "admitted"]] = records, records
