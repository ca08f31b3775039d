"""An incident in one line, for a pager's screen."""

from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

from streamens.alerting.symptoms import MISSING, Symptom
from streamens.features.coders import shortened
from streamens.features.quoting import quoted

DAY = 86_400


class Effect(NamedTuple):
    """A series of another target than the likeliest cause."""

    metric: str
    kind: str
    start: float


def summary(ranked: list[Symptom], has_time: bool) -> str:
    """Such as `checkout: cpu 4 times usual since 14:02; then latency on 11 other services`."""
    first = ranked[0]
    others = [Effect(each.metric, each.kind, each.start) for each in ranked if each.target != first.target]
    count = len({each.target for each in ranked}) - 1
    return headline(ranked, has_time) + effects(others, count, first.noun, first.start)


def headline(ranked: list[Symptom], has_time: bool) -> str:
    first = ranked[0]
    text = f"{_name(first.target)}: " * bool(first.target) + _change(first)
    if has_time and first.kind != "limit":
        since = first.peak.since if first.kind in MISSING else first.start
        text += f" since {datetime.fromtimestamp(since % DAY, UTC):%H:%M}"
    own = {each.metric for each in ranked if each.target == first.target and each.field} - {first.metric}
    if own and first.kind != "absent":
        text += f", with {_name(*own) if len(own) == 1 else f'{len(own)} other metrics'}"
    return text


def effects(others: list[Effect], targets: int, noun: str, cause_start: float) -> str:
    if not others:
        return ""
    ((metric, _),) = Counter(each.metric for each in others).most_common(1)
    order = "then" if min(each.start for each in others) > cause_start else "also"
    what = "silence" if all(each.kind == "absent" for each in others) else _name(metric)
    return f"; {order} {what} on {targets} other {noun}{'s' * (targets > 1)}"


def _change(symptom: Symptom) -> str:
    peak = symptom.peak
    if peak.kind == "absent":
        return "no report"
    if peak.kind != "anomaly" or symptom.field is None:
        return peak.reasons.replace(quoted(symptom.field or ""), _name(symptom.metric), bool(symptom.field))
    _, observed, expected, low, high, _ = peak.causes[0]
    if not (
        isinstance(observed, float) and isinstance(expected, float) and low is not None and high is not None
    ):
        return peak.reasons
    if low <= observed <= high:
        return f"{_name(symptom.metric)} behaving unusually"
    if not observed or not 0 < observed / (expected or float("inf")) < 1000:
        return f"{_name(symptom.metric)} at {observed:.3g} in place of {expected:.3g}"
    times = observed / expected
    if times >= 2:
        return f"{_name(symptom.metric)} {times:.0f} times usual"
    return f"{_name(symptom.metric)} {abs(times - 1):.0%} {'above' if times > 1 else 'below'} usual"


def _name(text: str) -> str:
    """Users' text must not break the line."""
    return shortened(text) if text.isprintable() else quoted(text)
