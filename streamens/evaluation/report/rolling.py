"""A figure over a rolling window of the stream, with each drift marked."""

import math
from typing import Any

from matplotlib.axes import Axes

from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, legible, panel, rest, table
from streamens.evaluation.report.recording import Replayed
from streamens.evaluation.report.stream_axis import StreamAxis
from streamens.evaluation.timeline import Timeline
from streamens.evaluation.wording import counted, error_size

WINDOWS = 50  # the rolling window is this fraction of the stream,
FEWEST_JUDGED = 100  # or long enough to hold about this many labels
DRIFTS_LISTED = 10


class Rolling:
    """`judged` is the series of the timeline that counts records."""

    def __init__(self, replayed: Replayed, timeline: Timeline, judged: int) -> None:
        start, stop = replayed.extent
        share = min(max(1 / WINDOWS, FEWEST_JUDGED / timeline.totals[:, judged].sum()), 0.25)
        spans = max(round((stop - start) * share / timeline.width), 1)
        # Until the window is full, a point rests on few records and would swing from end to end of the axis.
        shown = timeline.ends >= start + spans * timeline.width
        self.caption = f"Each point covers the {counted(spans * timeline.width, 'record')} before it."
        self._axis = StreamAxis(replayed)
        self._ends, self._sums = self._axis.at(timeline.ends[shown]), timeline.trailing(spans)[shown]
        self._replayed, self._judged = replayed, judged
        by_size = sorted(replayed.recording.drifts, key=lambda drift: drift.error_before - drift.error_after)
        self._numbered = sorted(by_size[:DRIFTS_LISTED])

    def plot(self, axes: Axes, part: int, whole: int, **style: Any) -> Any:
        self._axis.label(axes)
        return axes.plot(self._ends, plots.shares(self._sums[:, part], self._sums[:, whole]), **style)[0]

    def against_baselines(self, axes: Axes, series: int, baselines: dict[int, str]) -> None:
        line = self.plot(axes, series, self._judged, color=plots.BLUE, linewidth=1.9, zorder=3)
        entries = [(line, self._replayed.config.predict.method)]
        for (baseline, name), colour in zip(baselines.items(), (plots.GREY, plots.ORANGE), strict=True):
            entries.append((self.plot(axes, baseline, self._judged, color=colour, linewidth=1.1), name))
        plots.legend(axes, entries + self._mark_drifts(axes))

    def _mark_drifts(self, axes: Axes) -> list[tuple[Any, str]]:
        """Returns the legend's entry, if there is any drift."""
        place, (start, stop) = axes.get_xaxis_transform(), axes.get_xlim()
        if others := [each.record for each in self._replayed.recording.drifts if each not in self._numbered]:
            axes.vlines(self._axis.at(others), 0, 0.04, transform=place, color=plots.RED, linewidth=0.8)
        height, previous, lines = 0, -math.inf, []
        for number, x in enumerate(self._axis.at([drift.record for drift in self._numbered]).tolist(), 1):
            lines.append(axes.axvline(x, color=plots.RED, linewidth=0.8, linestyle=(0, (4, 3))))
            is_crowded = x - previous < (stop - start) / 40
            height, previous = height + 1 if is_crowded else 0, x
            badge = {"boxstyle": "circle,pad=0.2", "color": plots.RED}
            text = {"color": "white", "size": 8, "ha": "center", "va": "center", "zorder": 4}
            axes.text(x, 0.09 + 0.09 * height, str(number), text, transform=place, bbox=badge)
        return [(line, "drift") for line in lines[:1]]

    def drift_table(self) -> Html | None:
        total, is_numeric = self._replayed.summary.drifts, self._replayed.config.predict.is_regression
        rows = [
            [
                str(number),
                f"{drift.record:,}",
                error_size(drift.error_before, is_numeric),
                error_size(drift.error_after, is_numeric),
                ", ".join(map(legible, drift.moved)) or "none stood out",
            ]
            for number, drift in enumerate(self._numbered, 1)
        ]
        if not rows:
            return None
        header = ["drift", "at record", "error before", "error after", "features that moved most"]
        caption = "A clear rise in the error." + (" These are the largest." if total > len(rows) else "")
        return panel("Drift", caption, table(header, rows, words=(0, 4)), rest(len(rows), total, "drifts"))
