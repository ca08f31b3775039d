"""Why a record alerted, in a line that a person can read."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress

import numpy as np

from streamens.detect.arrays import Flags, Ints
from streamens.detect.ballots import Ballots
from streamens.detect.baseline import Finding
from streamens.detect.consensus import Votes
from streamens.schema.coders import shortened
from streamens.schema.columns import Columns
from streamens.schema.features import MAX_CATEGORIES, Features

MOST_FEATURES = 3
MOST_VOTERS = 12
LONGEST_TEXT = 60
SHARE_OF_FIRST = 0.25  # a feature must be at least this far out, beside the first, to be worth a mention
PLAIN = re.compile(r"\w[\w .\-/]*")


def explain(
    alert: Flags,
    strange: Flags,
    features: Features,
    findings: list[Finding],
    votes: Votes,
    ballots: Ballots,
    cells: Columns | None,
) -> dict[int, str]:
    """The reasons for each alert, by row. One that is not `strange` was forced, and only names rules."""
    rows = np.flatnonzero(alert)
    parts: dict[int, list[str]] = {row: [] for row in rows.tolist()}
    for finding in findings:
        if len(chosen := np.flatnonzero(strange[finding.rows])):
            parts.update(
                zip(
                    finding.rows[chosen].tolist(),
                    _top_features(finding, chosen, features, cells),
                    strict=True,
                )
            )
    groups = [("rules", ballots.rules), ("detectors", ballots.detectors), ("votes", ballots.fields)]
    for (row, said), fired in zip(parts.items(), (votes.fired[rows] == 1).tolist(), strict=True):
        for title, voters in groups if strange[row] else groups[:1]:
            if any(fired[voters]):
                said.append(f"{title}: {_listed(compress(votes.names[voters], fired[voters]))}")
    return {row: "; ".join(said) or "many weak votes together" for row, said in parts.items()}


def _top_features(
    finding: Finding, chosen: Ints, features: Features, cells: Columns | None
) -> list[list[str]]:
    """For each chosen record, the features that lay farthest out among those outside their usual range."""
    deviations = finding.scaled.deviations.T[chosen]
    outside = finding.scaler.is_outside(deviations)
    any_outside = np.asarray(outside.any(axis=1, keepdims=True))
    distances = np.abs(deviations) * (outside | ~any_outside)
    # Twice as many, as a number may be there both for its value and for its forecast.
    ranked = np.argsort(-distances, axis=1, kind="stable")[:, : 2 * MOST_FEATURES]
    counts = (distances > SHARE_OF_FIRST * distances.max(axis=1, keepdims=True, initial=0)).sum(axis=1)
    feature_of = finding.scaler.features.tolist()
    descriptions = []
    for record, columns, count, alone in zip(
        chosen.tolist(), ranked.tolist(), counts, any_outside[:, 0], strict=True
    ):
        by_feature: dict[int, int] = {}
        for column in columns[:count]:
            by_feature.setdefault(feature_of[column], column)
        said = [
            _describe(finding, record, column, features, cells)
            for column in list(by_feature.values())[:MOST_FEATURES]
        ]
        descriptions.append(said if alone or not said else [f"rare though in range: {', '.join(said)}"])
    return descriptions


def _describe(finding: Finding, record: int, column: int, features: Features, cells: Columns | None) -> str:
    scaler, scaled = finding.scaler, finding.scaled
    index = scaler.features.item(column)
    feature, value = features.layout[index], features.values.item(finding.rows.item(record), index)
    if feature.categories is not None:
        counts = scaler.counts[column - scaled.categories.start]
        seen = (
            f"{100 * counts[int(value)] / counts.sum():.2g}% of records"
            if counts[int(value)]
            else "not seen lately"
        )
        names = feature.categories
        if cells and value == len(names) < MAX_CATEGORIES:
            row = np.arange(cells.rows) == finding.rows[record]
            names = [*names, shortened(cells.where(row).keys(feature.name)[0] or "")]
        text, usual = (_category(names, code) for code in (int(value), int(counts.argmax())))
        return f"{_quoted(feature.name)}={text} ({seen}, usual {usual})"
    if column >= scaled.numbers.stop:
        errors = finding.errors[index] * scaler.residuals.usual[column - scaled.residuals.start]
        bounds, when = finding.expected[record, index] + errors, " at this point"
    elif finding.wanders[index]:
        level = value - finding.offsets[record, index]
        bounds, when = level + scaler.numbers.usual[column], " at this point"
    else:
        bounds, when = scaler.numbers.usual[column], ""
    seen, low, high = _numbers(value, *bounds.tolist())
    return f"{_quoted(feature.name)}={seen} (usual {low if low == high else f'{low} to {high}'}{when})"


def _numbers(*values: float) -> list[str]:
    """With four digits or the whole part, or as many more as it takes to tell them apart."""
    for digits in range(len(str(int(min(max(*map(abs, values), 1e3), 1e11)))), 18):
        texts = [f"{value:.{digits}g}" for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def _category(names: Sequence[str], code: int) -> str:
    return _quoted(names[code]) if code < len(names) else "(past the cap on categories)"


def _listed(names: Iterable[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - MOST_VOTERS} more" if len(listed) > MOST_VOTERS else ""
    return ", ".join(map(_quoted, listed[:MOST_VOTERS])) + more


@lru_cache(maxsize=1024)
def _quoted(text: str) -> str:
    """Users' text, so that it cannot pass for a separator, a control sequence or a spreadsheet formula."""
    if len(text) > LONGEST_TEXT:
        return repr(text[:LONGEST_TEXT] + "...")
    return text if PLAIN.fullmatch(text) else repr(text)
