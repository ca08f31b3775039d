"""Anomaly detection from end to end: features in; scores, alerts and reasons out."""

from functools import partial
from typing import NamedTuple

import numpy as np

from streamens.config.schema import Config
from streamens.detect.alerts import Alerts
from streamens.detect.arrays import Flags, Floats, stacked
from streamens.detect.ballots import Ballots
from streamens.detect.baseline import Finding, Recipe
from streamens.detect.consensus import make_consensus
from streamens.detect.detectors import DETECTORS, chosen_detectors
from streamens.detect.feedback import MOST_AT_ONCE, Unreviewed
from streamens.detect.keys import Baselines
from streamens.detect.reasons import explain
from streamens.detect.rules import Rules
from streamens.detect.schedule import FIRST_FIT, LONGEST_BLOCK, WARM_UP, next_block_end
from streamens.errors import ConfigError
from streamens.outcome import VoterStatus
from streamens.schema.columns import Columns
from streamens.schema.features import Feature, Features
from streamens.snapshot import checks
from streamens.snapshot.state import State
from streamens.stream.operations import Operations


class Detections(NamedTuple):
    score: Floats  # NaN in warm-up
    alert: Flags
    reasons: list[str | None]  # None unless the record alerts


class AnomalyStage:
    """Within a block of records the consensus and the threshold stand still. At its end they learn."""

    def __init__(self, config: Config, waiting: int) -> None:
        """Feedback may come about the latest `waiting` records."""
        self._settings = settings = config.anomaly
        detectors = {} if settings.votes else chosen_detectors(settings)
        self._rules = Rules(config)
        for name in self._rules.names:
            if name in detectors:
                raise ConfigError(f"rules.{name}: a detector has this name. Give the rule another.")
        if not (detectors or settings.votes or self._rules.names):
            raise ConfigError("anomaly.detectors is empty and there is no rule, so nothing would vote")
        recipe = Recipe(detectors, settings.horizon, settings.alert_rate, config.seed)
        self._baselines = Baselines(recipe, settings.max_keys)
        self._has_detectors = bool(detectors)
        self._ballots = Ballots(list(detectors), self._rules.names)
        self._forcing = self._ballots.rules.start + np.flatnonzero(self._rules.always_alert)
        team = detectors.keys() & DETECTORS.keys()
        self._settled = len(team) == len(self._ballots.names) and not (settings.votes or waiting)
        self._consensus = make_consensus(settings.consensus, team)
        self._alerts = Alerts(settings.alert_rate, self._ballots, self._consensus)
        self._cases = Unreviewed(waiting) if waiting else None
        self._most_at_once = MOST_AT_ONCE if waiting else 2 * LONGEST_BLOCK
        self._count, self._block_end = 0, FIRST_FIT
        self._block: list[Floats] = []

    def score(self, features: Features, cells: Columns) -> Detections:
        """Each record as if it came next. Changes nothing."""
        findings = self._baselines.score(features, self._keys(cells)) if self._has_detectors else []
        return self._judge(features, findings, self._rules.evaluate(cells), cells)[0]

    def advance(self, features: Features, cells: Columns, feedback: Operations) -> Detections:
        """`cells` are the same records' own, for the rules and for `per`."""
        count, first = len(features.values), self._count
        found = Detections(np.empty(count), np.empty(count, dtype=np.bool_), [])
        results, keys = self._rules.evaluate(cells), self._keys(cells)
        start = taught = 0
        while start < count:
            stop = min(count, start + min(self._block_end - self._count, self._most_at_once))
            part, findings = Features(features.values[start:stop], features.layout), []
            if self._has_detectors:
                findings = self._baselines.advance(part, None if keys is None else keys[start:stop])
            if self._settings.votes:
                self._ballots.enrol(part)
            own, ballots, news = self._judge(part, findings, results[start:stop])
            found.score[start:stop], found.alert[start:stop] = own.score, own.alert
            found.reasons.extend(own.reasons)
            due = int(np.searchsorted(feedback["scored"], first + stop))
            self._confirm(ballots, feedback[taught:due])
            self._learn(news)
            start, taught = stop, due
        if taught < len(feedback):
            self._confirm(np.empty((0, len(self._ballots.names))), feedback[taught:])
        return found

    def _judge(
        self, features: Features, findings: list[Finding], results: Floats, cells: Columns | None = None
    ) -> tuple[Detections, Floats, Floats]:
        """Also gives both kinds of ballot. `cells` spell the categories that have no code yet."""
        ballots, news = self._cast(features, findings, results)
        score = self._score(findings, ballots)
        reasons: list[str | None] = [None] * len(ballots)
        alert, why = self._decide(features, findings, news, score, cells)
        for row, text in why.items():
            reasons[row] = text
        return Detections(score, alert, reasons), ballots, news

    @property
    def _is_warm(self) -> bool:
        return self._count >= WARM_UP and self._alerts.ready

    def _keys(self, cells: Columns) -> list[str | None] | None:
        return None if self._settings.per is None else cells.keys(self._settings.per)

    def _cast(self, features: Features, findings: list[Finding], results: Floats) -> tuple[Floats, Floats]:
        """The ballots for the score, and those for alerts, in which the detectors give only their news."""
        ballots = np.full((len(results), len(self._ballots.names)), np.nan)
        ballots[:, self._ballots.rules] = results
        if self._settings.votes:
            ballots[:, self._ballots.fields] = self._ballots.field_votes(features)
        news = ballots.copy()
        for finding in findings:
            ballots[finding.rows, self._ballots.detectors] = finding.evidence
            news[finding.rows, self._ballots.detectors] = finding.news
        return ballots, news

    def _score(self, findings: list[Finding], ballots: Floats) -> Floats:
        if not self._is_warm:
            return np.full(len(ballots), np.nan)
        warm = np.full(len(ballots), not self._has_detectors)
        for finding in findings:
            warm[finding.rows] = finding.warm
        return np.where(warm, self._consensus.score(self._ballots.votes(ballots)), np.nan)

    def _decide(
        self, features: Features, findings: list[Finding], news: Floats, score: Floats, cells: Columns | None
    ) -> tuple[Flags, dict[int, str]]:
        votes, warm = self._ballots.votes(news), ~np.isnan(score)
        strange = warm & self._alerts.passed(news, self._consensus.score(votes)) if warm.any() else warm
        forced = self._forced(news)
        if forced.any():
            # A forced alert with a high score names its features too, though they are no longer news.
            strange = strange | (forced & warm & self._alerts.passed(news, score))
        alert = strange | forced
        if not alert.any():
            return alert, {}
        return alert, explain(alert, strange, features, findings, votes, self._ballots, cells)

    def _forced(self, ballots: Floats) -> Flags:
        return np.asarray((ballots.take(self._forcing, axis=1) == 1).any(axis=1))

    def _confirm(self, ballots: Floats, feedback: Operations) -> None:
        if self._cases is not None:
            about, verdicts = self._cases.answered(ballots, feedback)
            if len(verdicts):
                self._consensus.confirm(self._ballots.votes(about), verdicts)

    def _learn(self, ballots: Floats) -> None:
        self._block.append(ballots)
        self._count += len(ballots)
        if self._count < self._block_end:
            return
        block, self._block = stacked(self._block), []
        self._block_end = next_block_end(self._count, self._settings.horizon, self._settled)
        self._baselines.finish_block(len(block))
        self._ballots.learn(block)
        votes = self._ballots.votes(block)
        self._consensus.learn(votes)
        self._alerts.learn(block, self._consensus.score(votes), self._forced(block))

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
            "alerts": self._alerts.state(),
            "cases": self._cases and self._cases.state(),
        }

    def restore(self, state: State, layout: tuple[Feature, ...]) -> None:
        """Voters are matched by name, so detectors and rules may come and go."""
        for key in ("votes", "per"):
            if state[key] != getattr(self._settings, key):
                raise ConfigError(
                    f"anomaly.{key} was {state[key]!r} when the state was saved, and cannot change"
                )
        self._count, self._block_end = checks.count(state, "count"), checks.count(state, "block_end")
        if self._block_end <= self._count:
            raise ValueError("its block ends in the past")
        self._baselines.restore(state["baselines"], layout)
        self._ballots.restore(state["ballots"], len(layout))
        self._consensus.restore(state["consensus"])
        rearranged = partial(self._ballots.rearranged, names=state["ballots"]["names"])
        self._block = [rearranged(ballots) for ballots in state["block"]]
        self._alerts.restore(state["alerts"], rearranged)
        if self._cases is not None:
            self._cases.restore(state["cases"], self._count, rearranged)
