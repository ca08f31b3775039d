"""From records to one score and one threshold: evidence, consensus, calibration."""

from collections import deque
from functools import partial
from typing import NamedTuple

import numpy as np

from streamens.anomaly.arrays import Flags, Floats, Ints, stacked
from streamens.anomaly.consensus import make_consensus
from streamens.anomaly.consensus.calibration import Calibration, Ensemble
from streamens.anomaly.consensus.feedback import MOST_AT_ONCE, Unreviewed
from streamens.anomaly.consensus.voters import Voters
from streamens.anomaly.dismissals import Dismissals
from streamens.anomaly.evidence import Detectors, Evidence, Records
from streamens.anomaly.keys import BLANK, Key, Keys, by_slot
from streamens.anomaly.labels import METRIC_FIELDS, key_fields
from streamens.anomaly.reasons import Reason, causes_of, reasons_for
from streamens.anomaly.records.baseline import BaselineSettings
from streamens.anomaly.records.detectors import DETECTORS, SERIES, chosen_detectors
from streamens.anomaly.rules import Rules
from streamens.anomaly.scale import threshold
from streamens.anomaly.schedule import FIRST_FIT, WARM_UP, next_block_end
from streamens.anomaly.series import judge
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.features.matrix import Feature, Features
from streamens.outcome import Cause, VoterStatus
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import Operations
from streamens.stream.parsing.columns import Columns


class Detections(NamedTuple):
    records: Records
    evidence: Evidence
    series_scores: Floats  # [record, watched number], less what a person has dismissed
    score: Floats  # NaN in warm-up
    alert: Flags
    reasons: dict[int, Reason]  # by row, for the alerts
    is_refused: Flags  # whether there is no room for the record's key


class Times(NamedTuple):
    """NaN where there is none."""

    own: Floats  # each record's, or the clock's if it has none that can be believed
    now: Floats


class AnomalyStage:
    """Within a block of records the consensus stands still. At the block's end it learns."""

    def __init__(self, config: Config, waiting: int) -> None:
        """Feedback may come about the latest `waiting` records."""
        self._settings = settings = config.anomaly
        fits = {} if settings.votes else chosen_detectors(settings)
        names, has_series = [*fits], SERIES in settings.detectors and not settings.votes
        self._per = [*settings.per] if isinstance(settings.per, tuple) else settings.per  # as it is stored
        self.rules = Rules(config)
        if clashes := [name for name in self.rules.names if name in (*names, *[SERIES] * has_series)]:
            raise ConfigError(f"rules.{clashes[0]}: a detector has this name. Give the rule another.")
        if not (names or has_series or settings.votes or self.rules.names):
            raise ConfigError("anomaly.detectors is empty and there is no rule, so nothing would vote")
        self.keys = Keys(settings.max_keys, settings.horizon)
        self._threshold = threshold(settings.alert_rate)
        baseline = BaselineSettings(fits, settings.horizon, config.seed, key_fields(config, METRIC_FIELDS))
        self.detectors = Detectors(config, baseline, has_series, self.keys.names)
        self._planned = [mute for mute in config.incidents.mute if mute.start and mute.end]
        self._voters = Voters(names, self.rules.names, self.rules.always_alert)
        team = {*names} & {*DETECTORS}
        self._settled = len(team) == len(self._voters.names) and not (settings.votes or waiting)
        self._ensemble = Ensemble(self._voters, make_consensus(settings.consensus, team))
        self._calibrations: dict[int, Calibration] = {}
        self._unreviewed, self.dismissals = Unreviewed(waiting) if waiting else None, Dismissals()
        self._count, self._block_end = 0, FIRST_FIT
        self._block: list[Floats] = []

    @property
    def room(self) -> int:
        """The most records that the next `advance` may take."""
        return min(self._block_end - self._count, MOST_AT_ONCE if self._unreviewed else self._block_end)

    def score(self, features: Features, times: Times, keys: list[Key] | None, cells: Columns) -> Detections:
        """Each record as if it came next. Changes nothing."""
        records = self._records(features, *self.keys.find(keys, len(times.own)), times)
        evidence = self.detectors.examine(records, learns=False)
        matrix = self._voters.matrix(features, evidence, self.rules.evaluate(cells))
        return self._decide(records, evidence, matrix, None, cells)

    def advance(
        self, features: Features, times: Times, keys: list[Key] | None, results: Floats, feedback: Operations
    ) -> Detections:
        """`results` are those of the rules. `feedback` is all that came before the last of these records."""
        self.detectors.grow(features.layout)
        self.keys.budget(self.detectors.bytes_per_key)
        records = self._records(features, *self.keys.assign(keys, len(times.own), self._count), times)
        self.detectors.admit(self.keys.admitted)
        if self._settings.votes:
            self._voters.enrol(features)
        evidence = self.detectors.examine(records, learns=True)
        matrix = self._voters.matrix(features, evidence, results)
        detections = self._decide(records, evidence, matrix, feedback)
        if self._unreviewed:
            about, verdicts = self._unreviewed.answered(matrix, feedback)
            self._ensemble.consensus.confirm(self._voters.votes(about), verdicts)
        self._learn(matrix)
        return detections

    def _decide(
        self,
        records: Records,
        evidence: Evidence,
        matrix: Floats,
        feedback: Operations | None,
        cells: Columns | None = None,
    ) -> Detections:
        """It learns unless `feedback` is None. `cells` spell the categories that have no code yet."""
        learns = feedback is not None
        series_scores = evidence.readings["score"].copy()
        series = np.fmax.reduce(series_scores, axis=1, initial=np.nan)
        consensus = np.where(records.ages >= WARM_UP, self._calibrated(records, matrix, learns), np.nan)
        score, by_series = np.fmax(series, consensus), series >= np.nan_to_num(consensus)
        if evidence.watched:  # a record with no value, or at a counter's restart, is not in warm-up
            score[np.isnan(score) & (records.ages > judge.WARM_UP)] = 0
        score[records.slots == BLANK] = np.nan
        high = np.flatnonzero(score > self._threshold)
        causes = causes_of(high, by_series[high], records, evidence, self.detectors.metric, cells)
        if self._unreviewed or self.dismissals.has_any:
            self._dismiss(records, causes, score, feedback)
            series_scores = np.minimum(series_scores, score[:, None])
        is_high = score > self._threshold
        alert = is_high | self._voters.forced(matrix)
        causes = {row: causes[row] if is_high[row] else [] for row in np.flatnonzero(alert).tolist()}
        reasons = reasons_for(causes, is_high & ~by_series, matrix, self._voters)
        is_refused = (records.slots == BLANK) & self.keys.is_full
        return Detections(records, evidence, series_scores, score, alert, reasons, is_refused)

    def _records(self, features: Features, slots: Ints, ages: Ints, times: Times) -> Records:
        is_planned = np.zeros(len(slots), np.bool_)
        for mute in self._planned:
            for row in np.flatnonzero(mute.spans(times.own)).tolist():
                is_planned[row] |= mute.covers(self.keys.names[slots[row]], times.own[row])
        return Records(features, slots, ages, times.own, times.now, is_planned)

    def _calibrated(self, records: Records, matrix: Floats, learns: bool) -> Floats:
        """The consensus, on the scale of the score. NaN if `series` is the only voter."""
        scaled = np.full(len(matrix), np.nan)
        if not (self.detectors.judges_records or self._voters.has_users_own):
            return scaled
        consensus = self._ensemble.score(matrix)
        for slot, rows in by_slot(records.slots):
            if slot == BLANK:
                continue
            calibration = self._calibrations.get(slot) or Calibration(self._settings.horizon)
            while len(rows):
                now, rows = np.split(rows, [calibration.room if learns else len(rows)])
                scaled[now] = calibration.scaled(consensus[now])
                if learns:
                    calibration.add(matrix[now], self._ensemble)
                    self._calibrations[slot] = calibration
        return scaled

    def _dismiss(
        self, records: Records, causes: dict[int, list[Cause]], score: Floats, feedback: Operations | None
    ) -> None:
        """Lowers the scores of dismissed patterns, taking each verdict in its turn among the records."""
        verdicts = deque([] if feedback is None else feedback[["scored", "serial", "label"]].tolist())
        for row, found in [*causes.items(), (len(score), [])]:
            while verdicts and verdicts[0][0] <= self._count + row:
                _, serial, label = verdicts.popleft()
                self.dismissals.judge(serial, label == 1)
            if found:
                key, unlowered = self.keys.names[records.slots[row]], score.item(row)
                score[row] = self.dismissals.lowered(key, found[0], unlowered)
                if self._unreviewed and feedback is not None and score[row] > self._threshold:
                    self.dismissals.alerted(
                        key, records.ages.item(row), self._count + row, found[0], unlowered
                    )

    def _learn(self, matrix: Floats) -> None:
        self._block += [matrix] if len(matrix) else []
        self._count += len(matrix)
        if self._count == self._block_end:
            block, self._block = stacked(self._block), []
            self._block_end = next_block_end(
                self._count, self._settings.horizon, self._settled, len(self.keys.names)
            )
            self._voters.learn(block)
            self._ensemble.consensus.learn(self._voters.votes(block))
            if not self._settled or self._ensemble.consensus.counts_votes:
                for calibration in self._calibrations.values():
                    calibration.refresh(self._ensemble)

    def evict(self) -> list[int]:
        """At the end of a block, forget the keys that have gone. Gives their slots."""
        return self.forget([] if self._block else self.keys.evict(self._count))

    def forget(self, gone: list[int]) -> list[int]:
        for slot in gone:
            self._calibrations.pop(slot, None)
        if gone:
            self.detectors.forget(gone)
        return gone

    def voters(self) -> list[VoterStatus]:
        return self._ensemble.consensus.voters()

    def state(self) -> State:
        return {
            "votes": self._settings.votes,
            "per": self._per,
            "count": self._count,
            "block_end": self._block_end,
            "block": [stacked(self._block)] if self._block else [],
            "keys": self.keys.state(),
            "detectors": self.detectors.state(),
            "voters": self._voters.state(),
            "consensus": self._ensemble.consensus.state(),
            "calibrations": {
                str(slot): self._calibrations[slot].state() for slot in sorted(self._calibrations)
            },
            "unreviewed": self._unreviewed and self._unreviewed.state(),
            "dismissals": self.dismissals.state(),
        }

    def restore(self, state: State, layout: tuple[Feature, ...]) -> None:
        """Voters are matched by name, so detectors and rules may come and go."""
        for key, value in {"votes": self._settings.votes, "per": self._per}.items():
            if state[key] != value:
                raise ConfigError(
                    f"anomaly.{key} was {state[key]!r} when the state was saved, and cannot change"
                )
        self._count, self._block_end = checks.count(state, "count"), checks.count(state, "block_end")
        if self._block_end <= self._count:
            raise ValueError("its block ends in the past")
        self.keys.restore(state["keys"])
        self.detectors.restore(state["detectors"], layout)
        self.keys.budget(self.detectors.bytes_per_key)
        self._voters.restore(state["voters"], len(layout))
        self._ensemble.consensus.restore(state["consensus"])
        rearranged = partial(self._voters.rearranged, names=state["voters"]["names"])
        self._block = [rearranged(matrix) for matrix in state["block"]]
        for slot, stored in state["calibrations"].items():
            self._calibrations[int(slot)] = calibration = Calibration(self._settings.horizon)
            calibration.restore(stored, self._ensemble, rearranged)
        if self._unreviewed:
            self._unreviewed.restore(state["unreviewed"], self._count, rearranged)
        self.dismissals.restore(state["dismissals"])
