"""Where the served models come from, and the upkeep that every source of them needs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from threading import Event
from typing import NamedTuple

from streamens.config.duration import seconds
from streamens.config.serve import ServeSettings
from streamens.features.monitor import warning_of
from streamens.outcome import BrokenField
from streamens.run import logs
from streamens.run.serve.models import Models

LOOK_SECONDS = 0.25
STALE_SECONDS = 10  # a burst of card testing can be over in a minute


class Condition(NamedTuple):
    """What a partition's input and models have to report."""

    broken_fields: Sequence[BrokenField]
    warnings: Sequence[str]
    label_outcomes: Mapping[str, int] = {}


class ModelSource(ABC):
    """`run` and `look_after` have a thread each. They assign whole values, which requests read unlocked."""

    mode: str  # frozen, following or live

    def __init__(self, models: Models, settings: ServeSettings) -> None:
        self.models = models
        self.loads = {"loaded": 0, "failed": 0}
        self.conditions: dict[int, Condition] = {}
        self._max_lag = seconds(settings.max_lag, "max_lag") if settings.max_lag else None

    @abstractmethod
    def run(self, stopping: Event) -> None:
        """Keep `models` up to date, until told to stop."""

    def close(self) -> None:  # noqa: B027
        """Once `run` has ended."""

    def look_after(self, stopping: Event) -> None:
        """Follow the files of lists and rules, and log each new warning, until told to stop."""
        self.conditions, was_stale = self._survey(), False
        faults = (fault for each in self.conditions.values() for fault in each.broken_fields)
        warned = {warning_of(fault) for fault in faults if fault.until}  # these ended before it started
        while not stopping.wait(LOOK_SECONDS):
            self._follow_rules()
            self.conditions = self._survey()
            warnings = {text: at for at, each in self.conditions.items() for text in each.warnings}
            for text in sorted(warnings.keys() - warned):
                logs.warn("model_warning", partition=warnings[text], cause=text)
            if (is_stale := self.is_stale()) and not was_stale:
                logs.warn("stale", cause="windows and entity history lack the latest records", lag=self.lag())
            warned, was_stale = set(warnings), is_stale

    def _follow_rules(self) -> None:
        self.models.follow_rules()

    def _survey(self) -> dict[int, Condition]:
        faults = {at: served.faults() for at, served in enumerate(self.models.partitions) if served}
        return {at: Condition(each, [*map(warning_of, each)]) for at, each in faults.items()}

    def why_unready(self) -> str | None:
        if self._max_lag and (lag := self.lag() or 0) > self._max_lag:
            return f"the models are {lag:.1f} s behind, which is over serve.max_lag"
        return None

    def is_stale(self) -> bool:
        """Whether the models read recent records, and lack them."""
        return (self.lag() or 0) > STALE_SECONDS and any(
            served and served.engine.reads_recent_records for served in self.models.partitions
        )

    def lag(self) -> float | None:
        return round(max(lags.values()), 3) if (lags := self.lags()) else None

    def lags(self) -> dict[int, float]:
        """In seconds since the models were up to date, by partition."""
        return {}
