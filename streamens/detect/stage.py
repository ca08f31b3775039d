"""Anomaly detection from end to end: features in; scores, alerts and reasons out."""

import math
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamens.config.schema import Config
from streamens.detect.arrays import Flags, Floats, Ints, stacked
from streamens.detect.ballots import Ballots
from streamens.detect.bank import mean_evidence
from streamens.detect.baseline import Finding, Recipe
from streamens.detect.consensus import Votes, make_consensus
from streamens.detect.detectors import DETECTORS, chosen_detectors
from streamens.detect.keys import Baselines
from streamens.detect.reasons import describe_features, list_voters
from streamens.detect.rules import Rules
from streamens.detect.sample import trickle
from streamens.detect.schedule import FIRST_FIT, WARM_UP, next_block_end
from streamens.detect.threshold import Threshold
from streamens.outcome import VoterStatus
from streamens.records.cells import Cells
from streamens.records.features import Features
from streamens.records.lessons import Lessons
from streamens.records.receipts import Receipts
from streamens.state import State
from streamens_connectors.errors import ConfigError

GROSS = 2.0  # mean evidence past what the alert rate implies, from which a record is clearly not normal
FLOOD = 0.5  # a block with a larger share of such records says nothing about normal ones
LEAST_EVIDENCE = 0.7  # of what the alert rate implies; less from every detector is never worth an alert


class Detections(NamedTuple):
    score: Floats  # NaN in warm-up
    alert: Flags
    reasons: pa.StringArray  # null unless the record alerts


class AnomalyStage:
    """Within a block of records nothing that scores them changes. At its end, everything learns."""

    def __init__(self, config: Config, waiting: int) -> None:
        """Feedback may come about the latest `waiting` records."""
        self._settings = settings = config.anomaly
        detectors = {} if settings.votes else chosen_detectors(settings)
        self._rules = Rules(config)
        for name in self._rules.names:
            if name in detectors:
                raise ConfigError(f"rules.{name}: a detector has this name. Give the rule another.")
        self._cells = Cells(config.fields)
        self._baselines = Baselines(Recipe(detectors, settings.horizon, config.seed), settings.max_keys)
        self._has_detectors = bool(detectors)
        self._ballots = Ballots(list(detectors), self._rules.names)
        self._consensus = make_consensus(
            settings.consensus, team=[name for name in detectors if name in DETECTORS]
        )
        self._threshold = Threshold(settings.alert_rate)
        self._budget_evidence = -math.log(settings.alert_rate)
        self._receipts = Receipts(waiting) if waiting else None
        self._count, self._block_end = 0, FIRST_FIT
        self._block: list[Floats] = []

    def run(
        self, features: Features, table: pa.Table, seconds: Floats | None, feedback: Lessons
    ) -> Detections:
        """`table` holds the same records as raw cells, for the rules and for `per`."""
        count = len(features.values)
        score, alert = np.empty(count), np.empty(count, dtype=np.bool_)
        reasons: list[str | None] = [None] * count
        results, keys = self._rules.evaluate(table), self._keys(table)
        start = taught = 0
        while start < count:
            stop = min(count, start + self._block_end - self._count)
            part = Features(features.values[start:stop], features.layout)
            findings = []
            if self._has_detectors:
                findings = self._baselines.judge(part, None if keys is None else keys[start:stop])
            ballots = self._cast(part, findings, results[start:stop])
            score[start:stop], alert[start:stop], why = self._decide(part, findings, ballots)
            for row, text in why.items():
                reasons[start + row] = text
            due = int(np.searchsorted(feedback.after, stop))
            self._confirm(feedback.between(taught, due), ballots)
            self._learn(ballots)
            start, taught = stop, due
        self._confirm(feedback.between(taught, len(feedback.after)), np.empty((0, len(self._ballots.names))))
        return Detections(score, alert, pa.array(reasons, pa.string()))

    def peek(self, features: Features) -> Floats:
        """The score that each record would get if it came next, with no rule and no key. Changes nothing."""
        ballots = np.full((len(features.values), len(self._ballots.names)), np.nan)
        evidence = self._baselines.shared.peek(features.values)
        if not self._is_warm or (evidence is None and self._has_detectors):
            return np.full(len(ballots), np.nan)
        if evidence is not None:
            ballots[:, self._ballots.detectors] = evidence
        ballots[:, self._ballots.rules.stop :] = self._ballots.peek_user_votes(features)
        return self._score(ballots)

    @property
    def _is_warm(self) -> bool:
        return self._count >= WARM_UP and not math.isnan(self._threshold.value)

    def _keys(self, table: pa.Table) -> pa.Array | None:
        if self._settings.per is None or self._settings.per not in table.column_names:
            return None
        return self._cells.keys(table[self._settings.per])

    def _cast(self, features: Features, findings: list[Finding], results: Floats) -> Floats:
        evidence = np.full((len(results), self._ballots.detectors.stop), np.nan)
        for finding in findings:
            evidence[finding.rows] = finding.evidence
        if self._settings.votes:
            return np.hstack([evidence, results, self._ballots.user_votes(features)])
        return np.hstack([evidence, results])

    def _decide(
        self, features: Features, findings: list[Finding], ballots: Floats
    ) -> tuple[Floats, Flags, dict[int, str]]:
        votes = self._ballots.votes(ballots)
        score = np.full(len(ballots), np.nan)
        if self._is_warm:
            warm = np.full(len(ballots), not self._has_detectors)
            for finding in findings:
                warm[finding.rows] = finding.warm
            score = np.where(warm, self._consensus.score(votes), np.nan)
        strange = score > self._threshold.value
        alert = strange | self._forced(ballots)
        return score, alert, self._reasons(features, findings, votes, strange, alert) if alert.any() else {}

    def _forced(self, ballots: Floats) -> Flags:
        return np.asarray((ballots[:, self._ballots.rules][:, self._rules.always_alert] == 1).any(axis=1))

    def _reasons(
        self, features: Features, findings: list[Finding], votes: Votes, strange: Flags, alert: Flags
    ) -> dict[int, str]:
        parts: dict[int, list[str]] = {row: [] for row in np.flatnonzero(alert).tolist()}
        for finding in findings:
            if len(chosen := np.flatnonzero(strange[finding.rows])):
                rows = finding.rows[chosen].tolist()
                parts.update(zip(rows, describe_features(finding, chosen, features), strict=True))
        detectors, rules = self._ballots.detectors, self._ballots.rules
        for row, said in parts.items():
            fired = (votes.fired[row] == 1).tolist()
            said += list_voters("rules", compress(votes.names[rules], fired[rules]))
            if strange[row]:
                said += list_voters("detectors", compress(votes.names[detectors], fired[detectors]))
                said += list_voters("votes", compress(votes.names[rules.stop :], fired[rules.stop :]))
        return {row: "; ".join(said) or "no one vote stands out" for row, said in parts.items()}

    def _confirm(self, feedback: Lessons, ballots: Floats) -> None:
        """Keep these new records' ballots, and take the feedback that came before the last of them."""
        if self._receipts is None:
            return
        known = self._receipts.is_open(feedback.serial) | (feedback.serial >= self._receipts.issued)
        kept = self._receipts.column("ballots", np.float32, ballots.shape[1], fill=np.nan)
        kept[self._receipts.issue(len(ballots))] = ballots.clip(-3e38, 3e38)
        if known.any():
            about = kept[self._receipts.slots(feedback.serial[known])].astype(np.float64)
            self._consensus.confirm(self._ballots.votes(about), feedback.answer[known])

    def _learn(self, ballots: Floats) -> None:
        self._block.append(ballots)
        self._count += len(ballots)
        if self._count < self._block_end:
            return
        block, self._block = stacked(self._block), []
        self._block_end = next_block_end(self._count, self._settings.horizon)
        self._baselines.finish_block(len(block))
        self._ballots.learn(block)
        votes = self._ballots.votes(block)
        self._consensus.learn(votes)
        gross = self._gross(block)
        if gross.mean() < FLOOD:
            # Runs of gross records stay in: one incident cannot move the threshold, but a habit should.
            normal = np.flatnonzero(~(trickle(gross) | np.isnan(block).all(axis=1) | self._forced(block)))
            self._threshold.add(block.take(normal, axis=0), self._consensus.score(votes)[normal])
        self._update_threshold()

    def _gross(self, ballots: Floats) -> Flags:
        return mean_evidence(ballots, self._ballots.detectors.stop) > self._budget_evidence + GROSS

    def _update_threshold(self) -> None:
        least = np.full((1, len(self._ballots.names)), np.nan)
        least[:, self._ballots.detectors] = LEAST_EVIDENCE * self._budget_evidence
        self._threshold.update(self._score, least if self._has_detectors else least[:0])

    def _score(self, ballots: Floats) -> Floats:
        return self._consensus.score(self._ballots.votes(ballots))

    def voters(self) -> list[VoterStatus]:
        return self._consensus.voters()

    def over_cap(self) -> dict[str, int]:
        return {} if self._settings.per is None else {"anomaly_keys": self._baselines.over_cap}

    def state(self) -> State:
        return {
            "votes": self._settings.votes,
            "per": self._settings.per,
            "count": self._count,
            "block_end": self._block_end,
            "block": [stacked(self._block)] if self._block else [],
            "baselines": self._baselines.state(),
            "ballots": self._ballots.state(),
            "consensus": self._consensus.state(),
            "threshold": self._threshold.state(),
            "receipts": None if self._receipts is None else self._receipts.state(),
        }

    def restore(self, state: State) -> None:
        for key in ("votes", "per"):
            if state[key] != getattr(self._settings, key):
                raise ConfigError(
                    f"anomaly.{key} was {state[key]!r} when the state was saved, and cannot change"
                )
        self._count, self._block_end = state["count"], state["block_end"]
        self._baselines.restore(state["baselines"])
        self._ballots.restore(state["ballots"])
        self._consensus.restore(state["consensus"])

        def rearranged(ballots: Floats) -> Floats:
            return self._ballots.rearranged(ballots, state["ballots"]["names"])

        self._block = [rearranged(ballots) for ballots in state["block"]]
        self._threshold.restore(state["threshold"], rearranged)
        self._update_threshold()
        if self._receipts is not None:
            receipts = state["receipts"] or {
                "issued": self._count,
                "serials": np.empty(0, np.int64),
                "columns": {},
            }
            columns = {
                name: rearranged(rows).astype(np.float32) for name, rows in receipts["columns"].items()
            }
            self._receipts.restore(receipts | {"columns": columns})
