"""One series of records, judged against its own past."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamens.anomaly.arrays import Flags, Floats, Ints, stacked
from streamens.anomaly.records.bank import Bank, mean_evidence
from streamens.anomaly.records.detectors.base import Fit
from streamens.anomaly.records.forecaster import Forecaster
from streamens.anomaly.records.inflation import Inflation
from streamens.anomaly.records.levels import Levels
from streamens.anomaly.records.persistence import Persistence
from streamens.anomaly.records.sample import Sample
from streamens.anomaly.records.scaling import Scaled, Scaler
from streamens.anomaly.schedule import FIRST_FIT, next_fit
from streamens.features.matrix import Feature, Features, Schema
from streamens.state import checks
from streamens.state.state import State

BYTES_PER_FEATURE = 100_000  # about what a baseline holds at its fullest


class BaselineSettings(NamedTuple):
    """What every baseline of a stream has in common."""

    detectors: Mapping[str, Fit]
    horizon: int
    seed: int
    per: tuple[str, ...]  # the fields that may make up a key

    def judged(self, layout: tuple[Feature, ...]) -> Flags:
        """The key, the hour and the weekday are never anomalous, though the first of each would look it."""
        return np.array([not (feature.from_time or feature.name in self.per) for feature in layout], np.bool_)


class Finding(NamedTuple):
    """What one bank made of some records, and all that it takes to say why."""

    rows: Ints  # the records' places in their batch
    evidence: Floats  # [record, detector]
    is_drifting: Flags  # [feature]
    offsets: Floats  # [record, feature]: from the slow levels
    expected: Floats  # [record, feature]: the forecasts
    errors: Floats  # [feature]: the unit of their residuals
    scaled: Scaled
    scaler: Scaler


class Baseline:
    """Scores with a frozen bank, and refits it on a renewed sample at the end of each block."""

    def __init__(self, settings: BaselineSettings) -> None:
        self._settings = settings
        self._forecaster = Forecaster()
        self._levels = Levels(settings.horizon)
        self._persistence, self._running = Persistence(), Inflation()
        self._sample = Sample.empty()
        self._is_number = self._is_category = np.empty(0, dtype=np.bool_)
        self._bank: Bank | None = None
        self._inflation = 1.0
        self._fitted_at = self._count = 0
        self._block_end = FIRST_FIT
        self._block: dict[str, list[Floats]] = {"values": [], "offsets": [], "residuals": [], "evidence": []}

    @property
    def latest(self) -> Floats:
        """The latest records' values, as far as they are kept."""
        return self._forecaster.history

    def score(self, features: Features, rows: Ints) -> list[Finding]:
        """Each of these rows as if it came next. Changes nothing."""
        return self._judge(features.values[rows], rows, learns=False)[0]

    def advance(self, features: Features, rows: Ints) -> list[Finding]:
        """Score these rows, then learn from them."""
        findings = []
        while len(rows):
            now, rows = rows[: self._block_end - self._count], rows[self._block_end - self._count :]
            found, learnt = self._judge(features.values[now], now, learns=True)
            findings += found
            for parts, part in zip(self._block.values(), learnt, strict=True):
                parts.append(part)
            self._count += len(now)
            if self._count == self._block_end:
                self._finish_block(features)
        return findings

    def _judge(self, values: Floats, rows: Ints, learns: bool) -> tuple[list[Finding], tuple[Floats, ...]]:
        """The finding, of which there is none before the first fit; and the rows' part of the block."""
        expected, residuals = self._forecaster.forecast(values, learns)
        offsets = self._levels.offsets(values, learns)
        if self._bank is None:
            return [], (values, offsets, residuals, np.zeros((len(rows), 1)))
        scaled = self._bank.scaler.scale(self._levels.judged(values, offsets), residuals)
        evidence = self._bank.evidence(scaled)
        means = mean_evidence(evidence, evidence.shape[1])
        inflation = self._inflation * self._running.factors(means / self._inflation, learns)
        boost = self._persistence.factors(means / inflation, learns) / inflation
        finding = Finding(
            rows=rows,
            evidence=evidence * boost[:, None],
            is_drifting=self._levels.is_drifting,
            offsets=offsets,
            expected=expected,
            errors=self._forecaster.errors,
            scaled=scaled,
            scaler=self._bank.scaler,
        )
        return [finding], (values, offsets, residuals, means[:, None])

    def _finish_block(self, features: Features) -> None:
        values, offsets, residuals, means = map(stacked, self._block.values())
        serials = np.arange(self._fitted_at, self._count)
        draws = np.random.default_rng([self._settings.seed, self._count]).random(len(serials))
        block = Sample(values, offsets, residuals, means[:, 0], serials, draws)
        self._sample = self._sample.renewed(block, self._settings.horizon)
        self._inflation = min(block.inflation(), self._sample.inflation())
        self._block = {name: [] for name in self._block}
        self._fitted_at, self._block_end = self._count, next_fit(self._count, self._settings.horizon)

        judged = self._settings.judged(features.layout)
        self._is_number, self._is_category = judged & ~features.is_category, judged & features.is_category
        if "forecast" in self._settings.detectors:
            conversion = self._forecaster.fit(self._is_number, self._settings.horizon)
            self._sample = self._sample._replace(residuals=self._sample.residuals * conversion)
        else:
            self._forecaster = Forecaster()
        reference = self._sample.reference_set(self._settings.horizon, self._inflation)
        self._levels.fit(self._sample.take(reference), self._is_number)
        self._fit_bank()

    def _fit_bank(self) -> None:
        detectors, horizon, seed, _ = self._settings
        sample = self._sample._replace(values=self._levels.judged(self._sample.values, self._sample.offsets))
        normal = sample.take(
            sample.reference_set(horizon, self._inflation) & ~sample.outliers(self._is_number)
        )
        self._bank = Bank(detectors, normal, self._is_number, self._is_category, [seed, self._fitted_at])

    def state(self) -> State:
        return {
            "count": self._count,
            "fitted_at": self._fitted_at,
            "block_end": self._block_end,
            "inflation": self._inflation,
            "running_median": self._running.median,
            "persistence": self._persistence.level,
            "levels": self._levels.state(),
            "block": {name: stacked(parts) for name, parts in self._block.items() if parts},
            "sample": self._sample._asdict(),
            "is_number": self._is_number,
            "is_category": self._is_category,
            "forecaster": self._forecaster.state(),
        }

    def restore(self, state: State, layout: tuple[Feature, ...]) -> None:
        self._count, self._fitted_at = checks.count(state, "count"), checks.count(state, "fitted_at")
        self._block_end = checks.count(state, "block_end")
        self._is_number = checks.array(state, "is_number", np.bool_, None)
        width, held = len(self._is_number), self._count - self._fitted_at
        self._is_category = checks.array(state, "is_category", np.bool_, width)
        has_codes = Schema.of(layout).is_category[:width]
        if self._block_end <= self._count or len(has_codes) < width or (self._is_category > has_codes).any():
            raise ValueError("a baseline does not fit the stream")
        for name in self._block if held else ():
            self._block[name] = [checks.array(state["block"], name, np.float64, held, None)]
        self._sample, self._inflation = Sample.restored(state["sample"], width), float(state["inflation"])
        self._persistence = Persistence(state["persistence"])
        self._running = Inflation(state["running_median"])
        self._levels.restore(state["levels"], width)
        self._forecaster.restore(state["forecaster"], len(layout))
        if self._fitted_at:
            self._fit_bank()
