"""Accuracy over time against the baselines, and each drift."""

from typing import Any

from matplotlib.axes import Axes

from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, Section, legible, panel, rest, table
from streamens.evaluation.report.recording import JUDGED, MAJORITY, NO_CHANGE, RIGHT, Replayed
from streamens.evaluation.wording import counted
from streamens.outcome import Drift

WINDOWS = 50  # the rolling window is this fraction of the stream,
FEWEST_JUDGED = 100  # or long enough to hold about this many labels
DRIFTS_LISTED = 10


def section(replayed: Replayed) -> Section | None:
    guesses, drifts = replayed.recording.guesses, replayed.recording.drifts
    if not guesses.totals.any():
        return None
    start, stop = replayed.extent
    records = (stop - start) * min(max(1 / WINDOWS, FEWEST_JUDGED / guesses.totals[:, JUDGED].sum()), 0.25)
    spans = max(round(records / guesses.width), 1)
    largest = sorted(drifts, key=lambda drift: drift.error_before - drift.error_after)[:DRIFTS_LISTED]
    largest.sort()
    caption = f"Each point covers the {counted(spans * guesses.width, 'record')} before it."
    parts = [panel("Rolling accuracy", caption, _plot(replayed, spans, largest))]
    if drifts:
        parts.append(_drift_table(largest, replayed.summary.drifts))
    return Section("Accuracy", parts)


def _plot(replayed: Replayed, spans: int, numbered: list[Drift]) -> Html:
    guesses = replayed.recording.guesses
    window = guesses.trailing(spans)
    # Until the window is full, a point rests on few records and would swing from end to end of the axis.
    shown = guesses.ends >= replayed.extent[0] + spans * guesses.width
    axes = plots.new_axes(plots.WIDE, 3.2)
    entries = []
    for series, name, style in (
        (RIGHT, replayed.config.predict.method, {"color": plots.BLUE, "linewidth": 1.9, "zorder": 3}),
        (MAJORITY, "majority baseline", {"color": plots.GREY, "linewidth": 1.1}),
        (NO_CHANGE, "no-change baseline", {"color": plots.ORANGE, "linewidth": 1.1}),
    ):
        accuracy = plots.shares(window[:, series], window[:, JUDGED])
        entries.append((axes.plot(guesses.ends[shown], accuracy[shown], **style)[0], name))  # type: ignore[arg-type]
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, -0.01), min(high, 1 + (1 - low) / 50))
    _mark_drifts(axes, replayed, numbered, entries)
    plots.along_stream(axes, *replayed.extent)
    plots.in_percent(axes.yaxis)
    plots.legend(axes, entries)
    return plots.picture(axes, "Rolling accuracy of the method and of two baselines, with drift marked")


def _mark_drifts(
    axes: Axes, replayed: Replayed, numbered: list[Drift], entries: list[tuple[Any, str]]
) -> None:
    place = axes.get_xaxis_transform()
    if others := [drift.record for drift in replayed.recording.drifts if drift not in numbered]:
        axes.vlines(others, 0, 0.04, transform=place, color=plots.RED, linewidth=0.8)
    start, stop = replayed.extent
    height, previous = 0, -stop
    for number, drift in enumerate(numbered, 1):
        line = axes.axvline(drift.record, color=plots.RED, linewidth=0.8, linestyle=(0, (4, 3)))
        height = height + 1 if drift.record - previous < (stop - start) / 40 else 0  # so that none is hidden
        badge = {"boxstyle": "circle,pad=0.2", "color": plots.RED}
        text = {"color": "white", "size": 8, "ha": "center", "va": "center", "zorder": 4}
        axes.text(drift.record, 0.09 + 0.09 * height, str(number), text, transform=place, bbox=badge)
        previous = drift.record
    if numbered:
        entries.append((line, "drift"))


def _drift_table(largest: list[Drift], total: int) -> Html:
    rows = (
        [
            str(number),
            f"{drift.record:,}",
            f"{drift.error_before:.1%}",
            f"{drift.error_after:.1%}",
            ", ".join(map(legible, drift.moved)) or "none stood out",
        ]
        for number, drift in enumerate(largest, 1)
    )
    header = ["drift", "at record", "error before", "error after", "features that moved most"]
    caption = "A clear rise in the error." + (" These are the largest." if total > len(largest) else "")
    return panel("Drift", caption, table(header, rows, words=(0, 4)), rest(len(largest), total, "drifts"))
