"""What some symptoms amount to together, and which of them is likeliest to be the cause."""

from collections import defaultdict
from collections.abc import Iterable
from operator import mul

from streamens.alerting.symptoms import KINDS, Symptom
from streamens.anomaly.labels import family_of

CAUSE_SHARES = (1.0, 0.5, 0.25)  # that a target's metrics count for, from the one with the most impact


def by_family(figures: Iterable[tuple[str, float]]) -> list[float]:
    """The figures of a target's metrics, highest first. Near-copies count once."""
    families: dict[str, float] = defaultdict(float)
    for metric, figure in figures:
        family = family_of(metric)
        families[family] = max(families[family], figure)
    return sorted(families.values(), reverse=True)


def causes(symptoms: Iterable[Symptom]) -> dict[str, float]:
    """By target, how likely it is to be the cause. Only their order means anything."""
    impacts: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for symptom in symptoms:
        impacts[symptom.target].append((symptom.metric, symptom.impact))
    return {target: sum(map(mul, CAUSE_SHARES, by_family(own))) for target, own in impacts.items()}


def ranked(symptoms: list[Symptom]) -> list[Symptom]:
    """The likeliest target first. A plainer kind goes before a vaguer one, and then the larger impact."""
    weights = causes(symptoms)
    return sorted(
        symptoms, key=lambda each: (-weights[each.target], each.target, -KINDS.index(each.kind), -each.impact)
    )
