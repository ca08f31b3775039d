"""What a metric's name, and the settings, say about it."""

import math
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import TypeVar

from streamens.anomaly.series.counters import GAUGE, NAMED_COUNTER, UNTYPED
from streamens.config.schema import Config

Value = TypeVar("Value")

_COUNTER = re.compile(r"[_.](total|count|sum|bucket)$")  # Prometheus's conventions
_PERCENT = re.compile(r"percent|pct|%")
_USED_SHARE = re.compile(r"(use[d]?|usage|utili[sz]ation|full)_(ratio|fraction)$")
_ROOM = re.compile(r"free|avail(?!abil)|remaining")
_HIGH_IS_GOOD = re.compile(r"idle|success|availabil|uptime|hit")


def traits_of(metric: str, config: Config) -> tuple[int, float, float]:
    """The members of TRAITS."""
    settings, name = config.anomaly, metric.lower()
    kind = setting_for(metric, settings.types) or ("counter" if _COUNTER.search(name) else "")
    stated = {"counter": NAMED_COUNTER, "gauge": GAUGE}.get(kind, UNTYPED)
    limit = setting_for(metric, settings.limits)
    least = setting_for(metric, config.incidents.min_change)
    return stated, _limit(name) if limit is None else limit, math.nan if least is None else least


def setting_for(metric: str, table: Mapping[str, Value]) -> Value | None:
    """A table's keys are names, or patterns in which `*` stands for any text."""
    if metric in table:
        return table[metric]
    return next((value for pattern, value in table.items() if fnmatchcase(metric, pattern)), None)


def _limit(name: str) -> float:
    if _ROOM.search(name):
        return 0.0
    if _HIGH_IS_GOOD.search(name):
        return math.nan
    return 100.0 if _PERCENT.search(name) else 1.0 if _USED_SHARE.search(name) else math.nan
