"""Why a record alerted, in a line that a person can read."""

import math
from collections.abc import Callable, Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np

from streamens.anomaly.arrays import Flags, Floats, Ints
from streamens.anomaly.consensus.voters import Voters
from streamens.anomaly.evidence import Evidence, Records
from streamens.anomaly.records.baseline import Finding
from streamens.anomaly.scale import AT_REFERENCE
from streamens.anomaly.wording import number_cause, series_cause
from streamens.features.coders import shortened
from streamens.features.matrix import MAX_CATEGORIES, Features
from streamens.features.quoting import quoted
from streamens.outcome import Cause
from streamens.stream.parsing.columns import Columns

MOST_FEATURES = 3
MOST_VOTERS = 12
SHARE_OF_FIRST = 0.25  # a feature must be at least this far out, beside the first, to be worth a mention
PAST_THE_CAP = "past the cap on categories"


class Reason(NamedTuple):
    """Of one alert. One that an `always_alert` rule forced may have only rules."""

    causes: list[Cause]  # strongest first
    is_consensus: bool  # whether the score is the consensus's, and not a series'
    rules: list[str]  # the voters that fired
    detectors: list[str]
    votes: list[str]

    @property
    def text(self) -> str:
        voters = {"rules": self.rules, "detectors": self.detectors, "votes": self.votes}
        parts = [cause.text for cause in self.causes]
        parts += [f"{title}: {_listed(names)}" for title, names in voters.items() if names]
        return "; ".join(parts) or "many weak votes together"


def causes_of(
    rows: Ints,
    by_series: Flags,
    records: Records,
    evidence: Evidence,
    metric: Callable[[int, int], str],
    cells: Columns | None,
) -> dict[int, list[Cause]]:
    """For each of these rows, the fields behind its score, strongest first."""
    causes: dict[int, list[Cause]] = {row: [] for row in rows.tolist()}
    for row in rows[by_series].tolist():
        causes[row] = _top_series(row, records, evidence, metric)
    if not by_series.all():
        wanted = np.zeros(len(records.slots), np.bool_)
        wanted[rows[~by_series]] = True
        for finding in evidence.findings:
            if len(chosen := np.flatnonzero(wanted[finding.rows])):
                found = _top_features(finding, chosen, records.features, cells)
                causes.update(zip(finding.rows[chosen].tolist(), found, strict=True))
    return causes


def reasons_for(
    causes: dict[int, list[Cause]], is_consensus: Flags, matrix: Floats, voters: Voters
) -> dict[int, Reason]:
    """Detectors and votes are named where they made the alert."""
    if not causes:
        return {}
    reasons, groups = {}, (voters.rules, voters.detectors, voters.fields)
    for row, fired in zip(causes, (voters.votes(matrix[list(causes)]).fired == 1).tolist(), strict=True):
        rules, *others = ([*compress(voters.names[group], fired[group])] for group in groups)
        reasons[row] = Reason(
            causes[row], is_consensus.item(row), rules, *(others if is_consensus[row] else ([], []))
        )
    return reasons


def _top_series(
    row: int, records: Records, evidence: Evidence, metric: Callable[[int, int], str]
) -> list[Cause]:
    readings, causes = evidence.readings[row], []
    scores, has_time = np.nan_to_num(readings["score"]), not math.isnan(records.times[row])
    for place, number in enumerate(np.argsort(-scores, kind="stable")[:MOST_FEATURES].tolist()):
        if scores[number] > max(SHARE_OF_FIRST * scores.max(), AT_REFERENCE if place else 0):
            field = records.features.layout[evidence.watched[number]].name
            causes.append(
                series_cause(field, metric(records.slots.item(row), number), readings[number], has_time)
            )
    return causes


def _top_features(
    finding: Finding, chosen: Ints, features: Features, cells: Columns | None
) -> list[list[Cause]]:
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
        descriptions.append(
            [
                _category_cause(finding, record, column, features, cells)
                if features.layout[index].categories is not None
                else _feature_cause(finding, record, column, features, alone)
                for index, column in list(by_feature.items())[:MOST_FEATURES]
            ]
        )
    return descriptions


def _category_cause(
    finding: Finding, record: int, column: int, features: Features, cells: Columns | None
) -> Cause:
    index, row = finding.scaler.features.item(column), finding.rows.item(record)
    feature, code = features.layout[index], int(features.values.item(row, index))
    counts, names = finding.scaler.counts[column - finding.scaled.categories.start], feature.categories or []
    seen = f"{100 * counts[code] / counts.sum():.2g}% of records" if counts[code] else "not seen lately"
    if cells and code == len(names) < MAX_CATEGORIES:
        names = [*names, shortened(cells.where(np.arange(cells.rows) == row).keys(feature.name)[0] or "")]
    observed, usual = (names[each] if each < len(names) else PAST_THE_CAP for each in (code, counts.argmax()))
    text = f"{quoted(feature.name)}={quoted(observed)} ({seen}, usual {quoted(usual)})"
    return Cause(feature.name, observed, usual, None, None, text)


def _feature_cause(finding: Finding, record: int, column: int, features: Features, is_outside: bool) -> Cause:
    scaler, scaled = finding.scaler, finding.scaled
    index, row = scaler.features.item(column), finding.rows.item(record)
    value, remark = features.values.item(row, index), " at this point"
    if column >= scaled.numbers.stop:
        errors = scaler.residuals.band(column - scaled.residuals.start)
        band = finding.expected[record, index] + finding.errors[index] * errors
    elif finding.is_drifting[index]:
        band = value - finding.offsets[record, index] + scaler.numbers.band(column)
    else:
        band, remark = scaler.numbers.band(column), ""
    return number_cause(features.layout[index].name, value, band.tolist(), remark, is_outside)


def _listed(names: Iterable[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - MOST_VOTERS} more" if len(listed) > MOST_VOTERS else ""
    return ", ".join(map(quoted, listed[:MOST_VOTERS])) + more
