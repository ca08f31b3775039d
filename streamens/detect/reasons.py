"""Why a record alerted, in a line that a person can read."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from streamens.detect.arrays import Ints
from streamens.detect.baseline import Finding
from streamens.records.features import Features

MOST_FEATURES = 3
MOST_VOTERS = 12
LONGEST_TEXT = 60
NOTABLE = 2.5  # deviations that earn a feature a mention
SHARE_OF_FIRST = 0.25  # unless the first is this much farther out
PLAIN = re.compile(r"\w[\w .\-/]*")


def describe_features(finding: Finding, chosen: Ints, features: Features) -> list[list[str]]:
    """For the chosen records of a finding, the features that lay farthest out, each beside the usual."""
    distances = np.abs(finding.scaled.deviations.T[chosen])
    # Twice as many, as a number may be there both for its value and for its forecast.
    ranked = np.argsort(-distances, axis=1, kind="stable")[:, : 2 * MOST_FEATURES]
    farthest = np.take_along_axis(distances, ranked, axis=1)
    notable = farthest >= np.maximum(NOTABLE, SHARE_OF_FIRST * farthest[:, :1])
    notable[:, :1] = farthest[:, :1] > 0
    feature_of = finding.scaler.features.tolist()
    descriptions = []
    for record, columns, count in zip(chosen.tolist(), ranked.tolist(), notable.sum(axis=1), strict=True):
        by_feature: dict[int, int] = {}
        for column in columns[:count]:
            by_feature.setdefault(feature_of[column], column)
        shown = list(by_feature.values())[:MOST_FEATURES]
        descriptions.append([_describe(finding, record, column, features) for column in shown])
    return descriptions


def _describe(finding: Finding, record: int, column: int, features: Features) -> str:
    scaler, scaled = finding.scaler, finding.scaled
    index = scaler.features[column]
    feature, value = features.layout[index], features.values.item(finding.rows[record], index)
    if feature.categories is not None:
        counts = scaler.counts[column - scaled.categories.start]
        seen = f"{100 * counts[int(value)] / counts.sum():.2g}% of records" if counts[int(value)] else "new"
        text, usual = (_category(feature.categories, code) for code in (int(value), int(counts.argmax())))
        return f"{quoted(feature.name)}={text} ({seen}, usual {usual})"
    if column < scaled.numbers.stop:
        low, high = scaler.numbers.usual[column].tolist()
    else:
        low, high = finding.expected[record, index] + (
            finding.errors[index] * scaler.residuals.usual[column - scaled.residuals.start]
        )
    seen, low, high = _numbers(value, low, high)
    usual = low if low == high else f"{low} to {high}"
    return f"{quoted(feature.name)}={seen} (usual {usual}{'' if column < scaled.numbers.stop else ' at this point'})"


def _numbers(*values: float) -> list[str]:
    """With four digits or the whole part, or as many more as it takes to tell them apart."""
    for digits in range(len(f"{min(max(*map(abs, values), 1e3), 1e11):.0f}"), 18):
        texts = [f"{value:.{digits}g}" for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def _category(names: Sequence[str], code: int) -> str:
    return quoted(names[code]) if code < len(names) else "(one past the cap on categories)"


def list_voters(title: str, names: Iterable[str]) -> list[str]:
    """`title: a, b`, or nothing if there is no name."""
    listed = list(names)
    more = f" and {len(listed) - MOST_VOTERS} more" if len(listed) > MOST_VOTERS else ""
    return [f"{title}: {', '.join(map(quoted, listed[:MOST_VOTERS]))}{more}"] if listed else []


@lru_cache(maxsize=1024)
def quoted(text: str) -> str:
    """Users' text, so that it cannot pass for a separator, a control sequence or a spreadsheet formula."""
    if len(text) > LONGEST_TEXT:
        return repr(text[:LONGEST_TEXT] + "...")
    return text if PLAIN.fullmatch(text) else repr(text)
