"""Anomaly scores over time, how well they rank the truth, and the strongest alerts."""

import math
from typing import Any

import numpy as np
from matplotlib.ticker import StrMethodFormatter, SymmetricalLogLocator

from streamens.anomaly.scale import threshold
from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, Section, legible, panel, side_by_side, table
from streamens.evaluation.report.recording import ALERTS_IN_STRETCH, ANOMALIES, Replayed
from streamens.evaluation.report.stream_axis import StreamAxis
from streamens.evaluation.summary import AnomalyFigures
from streamens.evaluation.times import clock_time
from streamens.evaluation.wording import amount, counted, decimal, percent

WIDEST_LINEAR_RANGE = 8  # a peak this many times the threshold would flatten the rest of the plot
CURVE_POINTS = 500
BUDGETS = 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2
TOP_ALERTS = 12
LONGEST_REASONS = 300


def section(replayed: Replayed) -> Section | None:
    figures, scores = replayed.summary.anomaly, replayed.recording.scores
    if figures is None or not scores.totals[:, :1].any():
        return None
    rate = replayed.config.anomaly.alert_rate
    caption = (
        f"Each point covers {counted(scores.width, 'record')}. A record alerts above {threshold(rate):.2f}, "
        f"the threshold for an alert rate of {rate:g}."
    )
    parts = [panel("Anomaly score", caption, _over_time(replayed))]
    if figures.anomalies:
        parts.append(side_by_side(_curve(replayed, figures), _budgets(replayed)))
    return Section("Anomalies", [*parts, _top_alerts(replayed, figures)])


def _over_time(replayed: Replayed) -> Html:
    scores, (highest, alerted) = replayed.recording.scores, replayed.recording.peaks.totals.T
    axis = StreamAxis(replayed)
    ends, totals = axis.at(scores.ends), scores.totals
    axes = plots.new_axes(plots.WIDE, 3.2)
    entries: list[tuple[Any, str]] = [
        (axes.fill_between(ends, highest, color="#8db7ee", linewidth=0.5), "highest score"),
    ]
    limit = threshold(replayed.config.anomaly.alert_rate)
    entries.append((axes.axhline(limit, color=plots.RED, linewidth=0.8, linestyle="--"), "threshold"))
    if (marked := ~np.isnan(alerted)).any():
        entries.append(
            (axes.scatter(ends[marked], alerted[marked], s=14, color=plots.RED, zorder=3), "alert")
        )
    if len(true := ends[totals[:, ANOMALIES] > 0]):
        marks = axes.plot(
            true, np.full(len(true), 0.97), "|", color=plots.INK, transform=axes.get_xaxis_transform()
        )
        entries.append((marks[0], "true anomaly"))
    top = max(np.nanmax(highest), limit)
    if top > WIDEST_LINEAR_RANGE * limit:
        axes.set_yscale("symlog", linthresh=1)
        axes.yaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=1))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.12g}"))
        top *= top**0.1
    axes.set_ylim(0, 1.12 * top)
    axis.label(axes)
    plots.legend(axes, entries)
    return plots.picture(axes, "Anomaly scores over time, with alerts")


def _curve(replayed: Replayed, figures: AnomalyFigures) -> Html:
    false, true = replayed.ranking.curve()
    recall, precision = true / true[-1], true / (true + false)
    shown = np.unique(np.searchsorted(recall, np.linspace(1 / CURVE_POINTS, 1, CURVE_POINTS)))
    axes = plots.unit_square("recall", "precision")
    steps = np.append(0, recall[shown]), np.append(precision[shown[0]], precision[shown])
    entries: list[tuple[Any, str]] = [
        (axes.step(*steps, where="pre", color=plots.BLUE)[0], "score"),
        (axes.axhline(precision[-1], color=plots.GREY, linewidth=1, linestyle="--"), "chance"),
    ]
    if figures.precision is not None and figures.recall is not None:
        entries.append(
            (axes.scatter(figures.recall, figures.precision, color=plots.RED, zorder=3), "the alerts")
        )
    plots.legend(axes, entries)
    caption = f"At every threshold on the score. Average precision is {decimal(figures.average_precision)}."
    return panel("Precision and recall", caption, plots.picture(axes, "The precision-recall curve"))


def _budgets(replayed: Replayed) -> Html:
    false, true = replayed.ranking.curve()
    taken = false + true
    rows = (
        [
            percent(taken[at] / taken[-1]),
            f"{taken[at]:,.0f}",
            percent(true[at] / taken[at]),
            percent(true[at] / true[-1]),
        ]
        for at in np.unique(np.searchsorted(taken, taken[-1] * np.array(BUDGETS))).tolist()
    )
    caption = "What the highest scores hold, with hindsight."
    return panel(
        "If you looked at more", caption, table(["top share", "records", "precision", "recall"], rows)
    )


def _top_alerts(replayed: Replayed, figures: AnomalyFigures) -> Html | None:
    if not (alerts := replayed.recording.top_alerts()[:TOP_ALERTS]):
        return None
    columns = {"row": [f"{each['row']:,}" for each in alerts]}
    if "id" in alerts[0]:
        columns["id"] = [legible(each["id"] or "") for each in alerts]
    if replayed.config.time is not None:
        columns["time (UTC)"] = [
            "" if math.isnan(each["time"]) else clock_time(each["time"]) for each in alerts
        ]
    if replayed.config.anomaly.per is not None:
        columns["key"] = [legible(each["key"] or "") for each in alerts]
    columns["score"] = [amount(each["anomaly_score"]) for each in alerts]
    if figures.anomalies is not None:
        columns["truth"] = [{1: "anomaly", 0: "normal"}.get(each["truth"], "unknown") for each in alerts]
    columns["reasons"] = [legible(each["reasons"] or "", LONGEST_REASONS) for each in alerts]
    caption = None
    if figures.alerts > len(alerts):
        caption = f"The highest of {figures.alerts:,}, but only {ALERTS_IN_STRETCH} from any one stretch."
    return panel(
        "Top alerts", caption, table(list(columns), zip(*columns.values(), strict=True), [len(columns) - 1])
    )
