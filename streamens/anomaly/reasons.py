"""Why a record alerted, in a line that a person can read."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from streamens.anomaly.arrays import Flags, Floats, Ints
from streamens.anomaly.consensus.voters import Voters
from streamens.anomaly.evidence import Evidence, Records
from streamens.anomaly.records.baseline import Finding
from streamens.anomaly.scale import AT_REFERENCE
from streamens.anomaly.series import channels
from streamens.features.coders import shortened
from streamens.features.matrix import MAX_CATEGORIES, Features
from streamens.features.quoting import quoted
from streamens.outcome import Cause
from streamens.stream.parsing.columns import Columns

MOST_FEATURES = 3
MOST_VOTERS = 12
SHARE_OF_FIRST = 0.25  # a feature must be at least this far out, beside the first, to be worth a mention
PAST_THE_CAP = "past the cap on categories"


def causes_of(
    rows: Ints, by_series: Flags, records: Records, evidence: Evidence, cells: Columns | None
) -> dict[int, list[Cause]]:
    """For each of these rows, the fields behind its score, strongest first."""
    causes: dict[int, list[Cause]] = {row: [] for row in rows.tolist()}
    for row in rows[by_series].tolist():
        causes[row] = _top_series(row, records.features, evidence)
    if not by_series.all():
        wanted = np.zeros(len(records.slots), np.bool_)
        wanted[rows[~by_series]] = True
        for finding in evidence.findings:
            if len(chosen := np.flatnonzero(wanted[finding.rows])):
                found = _top_features(finding, chosen, records.features, evidence.carried, cells)
                causes.update(zip(finding.rows[chosen].tolist(), found, strict=True))
    return causes


def reasons_for(
    causes: dict[int, list[Cause]], is_high: Flags, matrix: Floats, voters: Voters
) -> dict[int, str]:
    """A line for each alert. One whose score is not high was forced, and only names rules."""
    if not causes:
        return {}
    groups = [("rules", voters.rules), ("detectors", voters.detectors), ("votes", voters.fields)]
    reasons = {}
    for row, fired in zip(causes, (voters.votes(matrix[list(causes)]).fired == 1).tolist(), strict=True):
        parts = [cause.text for cause in causes[row]]
        for title, group in groups if is_high[row] else groups[:1]:
            if any(fired[group]):
                parts.append(f"{title}: {_listed(compress(voters.names[group], fired[group]))}")
        reasons[row] = "; ".join(parts) or "many weak votes together"
    return reasons


def _top_series(row: int, features: Features, evidence: Evidence) -> list[Cause]:
    readings = evidence.readings
    causes: list[Cause] = []
    strengths = np.nan_to_num(readings.evidence[row])
    for number in np.argsort(-strengths, kind="stable")[:MOST_FEATURES].tolist():
        if strengths[number] > max(SHARE_OF_FIRST * strengths.max(), AT_REFERENCE if causes else 0):
            index, margin = evidence.watched[number], readings.margin.item(row, number)
            value = features.values.item(row, index)
            expected = readings.expected.item(row, number)
            remark = " at this point" if readings.is_moving[row, number] else ""
            if abs(value - expected) <= margin:
                remark += f", but {_symptom(readings.channel.item(row, number))}"
            band = expected, expected - margin, expected + margin
            causes.append(_number_cause(features.layout[index].name, value, band, remark))
    return causes


def _symptom(channel: int) -> str:
    """What is wrong with a number that is within its usual range."""
    figure, is_high = channel % channels.FIGURES, channel < channels.FIGURES
    if figure >= channels.SHAPE_1:
        return "its latest values have an unusual shape"
    if figure >= channels.NOISE_16:
        return "it is noisier than usual" if is_high else "it is steadier than usual"
    if figure in (channels.JUMP, channels.Z_SCORE, channels.STEP):
        return "it has risen sharply" if is_high else "it has fallen sharply"
    return "it has been running high" if is_high else "it has been running low"


def _top_features(
    finding: Finding, chosen: Ints, features: Features, carried: Floats, cells: Columns | None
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
        remark = "" if alone else ", but rare in this combination"
        descriptions.append(
            [
                _category_cause(finding, record, column, features, cells)
                if features.layout[index].categories is not None
                else _feature_cause(finding, record, column, features, carried, remark)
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


def _feature_cause(
    finding: Finding, record: int, column: int, features: Features, carried: Floats, remark: str
) -> Cause:
    scaler, scaled = finding.scaler, finding.scaled
    index, row = scaler.features.item(column), finding.rows.item(record)
    value, judged = features.values.item(row, index), carried.item(row, index)
    if column >= scaled.numbers.stop:
        band = finding.expected[record, index] + finding.errors[index] * scaler.residuals.band(
            column - scaled.residuals.start
        )
    elif finding.is_drifting[index]:
        band = judged - finding.offsets[record, index] + scaler.numbers.band(column)
    else:
        return _number_cause(features.layout[index].name, value, scaler.numbers.band(column).tolist(), remark)
    return _number_cause(
        features.layout[index].name, value, (band - (judged - value)).tolist(), f" at this point{remark}"
    )


def _number_cause(name: str, value: float, band: Sequence[float], remark: str) -> Cause:
    """`band` is the expected value, and the least and the most that are usual."""
    expected, low, high = band
    seen, least, most = _numbers(value, low, high)
    text = f"{quoted(name)}={seen} (usual {least if least == most else f'{least} to {most}'}{remark})"
    return Cause(name, value, expected, low, high, text)


def _numbers(*values: float) -> list[str]:
    """With four digits or the whole part, or as many more as it takes to tell them apart."""
    for digits in range(len(str(int(min(max(*map(abs, values), 1e3), 1e11)))), 18):
        texts = [f"{value:.{digits}g}" for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def _listed(names: Iterable[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - MOST_VOTERS} more" if len(listed) > MOST_VOTERS else ""
    return ", ".join(map(quoted, listed[:MOST_VOTERS])) + more
