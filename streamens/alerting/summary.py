"""An incident in one line, for a pager's screen."""

from collections import Counter
from datetime import UTC, datetime

from streamens.alerting.symptoms import MISSING, Symptom
from streamens.features.coders import shortened
from streamens.features.quoting import quoted

DAY = 86_400


def summary(ranked: list[Symptom], has_time: bool) -> str:
    """Such as `checkout: cpu 4 times usual since 14:02; then latency on 11 other services`."""
    first = ranked[0]
    text = f"{_name(first.target)}: " * bool(first.target) + _change(first)
    if has_time and first.kind != "limit":
        since = first.peak.since if first.kind in MISSING else first.start
        text += f" since {datetime.fromtimestamp(since % DAY, UTC):%H:%M}"
    own = {each.metric for each in ranked if each.target == first.target and each.field} - {first.metric}
    if own and first.kind != "absent":
        text += f", with {_name(*own) if len(own) == 1 else f'{len(own)} other metrics'}"
    if others := [each for each in ranked if each.target != first.target]:
        ((metric, _),) = Counter(each.metric for each in others).most_common(1)
        count = len({each.target for each in others})
        order = "then" if min(each.start for each in others) > first.start else "also"
        what = "silence" if all(each.kind == "absent" for each in others) else _name(metric)
        text += f"; {order} {what} on {count} other {first.noun}{'s' * (count > 1)}"
    return text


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
