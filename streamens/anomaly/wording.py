"""A cause in words, with its numbers in units that a person can read."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from streamens.anomaly.series import channels
from streamens.features.quoting import quoted
from streamens.keyed import Struct
from streamens.outcome import Cause

_BYTES = ((1e12, " TB"), (1e9, " GB"), (1e6, " MB"), (1e3, " kB"), (1.0, " B"))
_SECONDS = ((1.0, " s"), (1e-3, " ms"), (1e-6, " µs"))
_PLAIN = ((1e12, "T"), (1e9, "G"), (1e6, "M"))
_SPANS = ((86_400, "day"), (3600, "hour"), (60, "minute"))


def series_cause(field: str, metric: str, reading: Struct, has_time: bool) -> Cause:
    """`reading` is a READING. A value that is within its band is shown without it."""
    value, expected, low, high = (float(reading[name]) for name in ("value", "expected", "low", "high"))
    per = ("/s" if has_time else " a record") if reading["is_rate"] else ""
    seen, least, most = (text + per for text in readable(metric, value, low, high))
    if reading["is_by_peers"]:
        text = f"{quoted(field)}={seen} (its peers reach {most})"
    elif low <= value <= high:
        text = f"{quoted(field)}={seen} ({_symptom(int(reading['channel']))})"
    else:
        usual = least if least == most else f"{least} to {most}"
        text = f"{quoted(field)}={seen} (usual {usual}{' at this point' * bool(reading['is_seasonal'])})"
    return Cause(field, value, expected, low, high, text)


def number_cause(field: str, value: float, band: Sequence[float], remark: str, is_outside: bool) -> Cause:
    """`band` is the expected value, and the least and the most that are usual."""
    expected, low, high = band
    seen, least, most = readable(field, value, low, high)
    usual = f"usual {least if least == most else f'{least} to {most}'}{remark}"
    is_shown = is_outside and not low <= value <= high
    return Cause(
        field,
        value,
        expected,
        low,
        high,
        f"{quoted(field)}={seen} ({usual if is_shown else 'rare in this combination'})",
    )


def readable(metric: str, *values: float) -> list[str]:
    """In one unit, with four digits or the whole part, or as many more as it takes to tell them apart."""
    largest = max(map(abs, filter(math.isfinite, values)), default=0.0)
    size, unit = next((each for each in _units_of(metric) if each[0] <= largest < 1e15), (1.0, ""))
    for digits in range(len(str(int(min(max(largest / size, 1e3), 1e11)))), 18):
        texts = [f"{value / size:.{digits}g}{unit}" for value in values]
        if len(set(texts)) >= len(set(values)):
            break
    return texts


@lru_cache(maxsize=1024)
def _units_of(metric: str) -> Sequence[tuple[float, str]]:
    words = set(re.split(r"[^a-z]+", metric.lower()))
    is_duration = "seconds" in words and "total" not in words
    return _BYTES if "bytes" in words else _SECONDS if is_duration else _PLAIN


def time_span(seconds: float) -> str:
    size, unit = next((each for each in _SPANS if seconds >= 2 * each[0]), _SPANS[-1])
    count = round(seconds / size)
    return f"{count} {unit}{'s' * (count != 1)}"


def _symptom(channel: int) -> str:
    figure, is_high = channel % channels.FIGURES, channel < channels.FIGURES
    if figure >= channels.NOISE_MEDIUM:
        return "noisier than usual" if is_high else "steadier than usual"
    if figure >= channels.JUMP:
        return "it has risen sharply" if is_high else "it has fallen sharply"
    return "it has been running high" if is_high else "it has been running low"
