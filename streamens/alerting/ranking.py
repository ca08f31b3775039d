"""What some symptoms amount to together, and which of them is likeliest to be the cause."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from streamens.alerting.symptoms import KINDS, Symptom
from streamens.anomaly.labels import family_of

SHARES = (1.0, 0.8, 0.6, 0.4, 0.2)  # that a target's strongest metrics count for, in turn
CAUSE_SHARES = (1.0, 0.5, 0.25)


def together(
    symptoms: Iterable[Symptom], measure: Callable[[Symptom], float], shares: tuple[float, ...]
) -> float:
    """Several metrics of a target count for more than any one, but near-copies count once."""
    families: dict[str, float] = defaultdict(float)
    for symptom in symptoms:
        family = family_of(symptom.metric)
        families[family] = max(families[family], measure(symptom))
    return sum(
        share * each for share, each in zip(shares, sorted(families.values(), reverse=True), strict=False)
    )


def causes(symptoms: Iterable[Symptom]) -> dict[str, float]:
    """By target, how likely it is to be the cause. Only their order means anything."""
    by_target: dict[str, list[Symptom]] = defaultdict(list)
    for symptom in symptoms:
        by_target[symptom.target].append(symptom)
    return {
        target: together(own, lambda each: each.impact, CAUSE_SHARES) for target, own in by_target.items()
    }


def ranked(symptoms: list[Symptom]) -> list[Symptom]:
    """The likeliest target first. A plainer kind goes before a vaguer one, and then the larger impact."""
    weights = causes(symptoms)
    return sorted(
        symptoms, key=lambda each: (-weights[each.target], each.target, -KINDS.index(each.kind), -each.impact)
    )
