"""One series of records, judged against its own past."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamens.detect.arrays import Flags, Floats, Ints, stacked
from streamens.detect.bank import Bank, mean_evidence
from streamens.detect.detectors.base import Fit
from streamens.detect.forecaster import Forecaster
from streamens.detect.habit import Habit, Recent
from streamens.detect.levels import Levels
from streamens.detect.persistence import Persistence
from streamens.detect.sample import Sample
from streamens.detect.scaling import Scaled, Scaler
from streamens.detect.schedule import FIRST_FIT, WARM_UP, next_fit
from streamens.records.features import Features
from streamens.state import State


class Recipe(NamedTuple):
    """What every baseline of a stream has in common."""

    detectors: Mapping[str, Fit]
    horizon: int
    alert_rate: float
    seed: int


class Finding(NamedTuple):
    """What one bank made of some records, and all that it takes to say why."""

    rows: Ints  # the records' places in their batch
    evidence: Floats  # [record, detector]: for the score
    news: Floats  # and for alerts
    warm: bool
    wanders: Flags  # [feature]
    offsets: Floats  # [record, feature]: from the slow levels
    expected: Floats  # [record, feature]: the forecasts
    errors: Floats  # [feature]: the unit of their residuals
    scaled: Scaled
    scaler: Scaler


class Baseline:
    """Scores with a frozen bank, and refits it on a renewed sample at the end of each block."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._forecaster = Forecaster()
        self._levels = Levels(recipe.horizon)
        self._persistence = Persistence()
        self._habit = Habit(recipe.alert_rate, recipe.horizon)
        self._sample = Sample.empty()
        self._is_number = self._is_category = np.empty(0, dtype=np.bool_)
        self._bank: Bank | None = None
        self._inflation = 1.0
        self._fitted_at = self._count = 0
        self._block_end = FIRST_FIT
        self._block: dict[str, list[Floats]] = {"values": [], "offsets": [], "residuals": [], "evidence": []}

    def judge(self, features: Features, rows: Ints) -> list[Finding]:
        """Score these rows, then learn from them. There is no finding for a record before the first fit."""
        findings = []
        while len(rows):
            now, rows = rows[: self._block_end - self._count], rows[self._block_end - self._count :]
            values = features.values[now]
            expected, residuals = self._forecaster.advance(values)
            offsets = self._levels.advance(values)
            if self._bank is None:
                means = np.zeros(len(now))
            else:
                scaled = self._bank.scaler.scale(self._levels.judged(values, offsets), residuals)
                evidence = self._bank.evidence(scaled)
                means = mean_evidence(evidence, evidence.shape[1])
                boost = self._persistence.advance(means / self._inflation)
                finding = Finding(
                    rows=now,
                    evidence=evidence * boost[:, None] / self._inflation,
                    news=evidence * self._habit.advance(means)[:, None],
                    warm=self._count >= WARM_UP,
                    wanders=self._levels.wanders,
                    offsets=offsets,
                    expected=expected,
                    errors=self._forecaster.errors,
                    scaled=scaled,
                    scaler=self._bank.scaler,
                )
                findings.append(finding)
            learnt = values, offsets, residuals, means[:, None]
            for parts, part in zip(self._block.values(), learnt, strict=True):
                parts.append(part)
            self._count += len(now)
            if self._count == self._block_end:
                self._finish_block(features)
        return findings

    def peek(self, values: Floats) -> Floats | None:
        """The evidence for each record if it came next, or None in warm-up. Changes nothing."""
        if self._bank is None or self._count < WARM_UP:
            return None
        _, residuals = self._forecaster.peek(values)
        judged = self._levels.judged(values, self._levels.peek(values))
        evidence = self._bank.evidence(self._bank.scaler.scale(judged, residuals))
        means = mean_evidence(evidence, evidence.shape[1])
        return evidence * self._persistence.peek(means / self._inflation)[:, None] / self._inflation

    def _finish_block(self, features: Features) -> None:
        values, offsets, residuals, means = map(stacked, self._block.values())
        serials = np.arange(self._fitted_at, self._count)
        draws = np.random.default_rng([self._recipe.seed, self._count]).random(len(serials))
        block = Sample(values, offsets, residuals, means[:, 0], serials, draws)
        self._sample = self._sample.renewed(block, self._recipe.horizon)
        self._inflation = min(block.inflation(), self._sample.inflation())
        self._block = {name: [] for name in self._block}
        self._fitted_at, self._block_end = self._count, next_fit(self._count, self._recipe.horizon)

        # The hour and the weekday are never strange, though the first of each would look it.
        judged = np.array([not feature.from_time for feature in features.layout], dtype=np.bool_)
        self._is_number, self._is_category = judged & ~features.is_category, judged & features.is_category
        if "forecast" in self._recipe.detectors:
            conversion = self._forecaster.fit(self._is_number, self._recipe.horizon)
            self._sample = self._sample._replace(residuals=self._sample.residuals * conversion)
        else:
            self._forecaster = Forecaster()
        vouched = self._sample.vouched(self._recipe.horizon, self._inflation)
        self._levels.fit(self._sample.take(vouched), self._is_number)
        self._fit_bank()

    def _fit_bank(self) -> None:
        detectors, horizon, _, seed = self._recipe
        sample = self._sample._replace(values=self._levels.judged(self._sample.values, self._sample.offsets))
        normal = sample.take(sample.vouched(horizon, self._inflation) & ~sample.gross(self._is_number))
        self._bank = Bank(detectors, normal, self._is_number, self._is_category, [seed, self._fitted_at])

    def state(self) -> State:
        return {
            "count": self._count,
            "fitted_at": self._fitted_at,
            "block_end": self._block_end,
            "inflation": self._inflation,
            "persistence": self._persistence.level,
            "habit": self._habit.recent._asdict(),
            "levels": self._levels.state(),
            "block": {name: stacked(parts) for name, parts in self._block.items() if parts},
            "sample": self._sample._asdict(),
            "is_number": self._is_number,
            "is_category": self._is_category,
            "forecaster": self._forecaster.state(),
        }

    def restore(self, state: State) -> None:
        self._count, self._fitted_at, self._block_end = state["count"], state["fitted_at"], state["block_end"]
        self._block |= {name: [rows] for name, rows in state["block"].items()}
        self._sample, self._inflation = Sample(**state["sample"]), state["inflation"]
        self._is_number, self._is_category = state["is_number"], state["is_category"]
        self._persistence = Persistence(state["persistence"])
        self._habit.recent = Recent(**state["habit"])
        self._levels.restore(state["levels"])
        self._forecaster.restore(state["forecaster"])
        if self._fitted_at:
            self._fit_bank()
