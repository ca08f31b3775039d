"""Which cluster the records were in over time, and what sets each apart."""

from typing import Any

import numpy as np

from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, Section, bar, lines, panel, rest, table
from streamens.evaluation.report.recording import Replayed
from streamens.evaluation.report.stream_axis import StreamAxis
from streamens.evaluation.summary import Cluster, largest
from streamens.evaluation.wording import cohesion, counted, percent

MOST_LISTED = 24
FEWEST_AVERAGED = 100  # records; with fewer the plot shows chance and not change
SPANS_AVERAGED = 8


def section(replayed: Replayed) -> Section | None:
    clusters = replayed.summary.clusters or []
    if not replayed.recording.clusters.timeline.totals.any():
        return None
    records = sum(each.records for each in clusters)
    rows = (
        [
            each.name,
            f"{each.records:,}",
            bar(each.records / records, percent(each.records / records)),
            cohesion(each.cohesion),
            lines(each.traits or ["nothing by itself"]),
        ]
        for each in largest(clusters, MOST_LISTED)
    )
    caption = (
        "As each was last fitted. A range holds the middle 80% of the records. Cohesion is 1 if no base "
        "clustering mixes the cluster with another."
    )
    listing = table(["cluster", "records", "share", "cohesion", "what sets it apart"], rows, [0, 4])
    described = panel("The clusters", caption, listing, rest(MOST_LISTED, len(clusters), "clusters"))
    return Section("Clusters", [_over_time(replayed, clusters), described])


def _over_time(replayed: Replayed, clusters: list[Cluster]) -> Html:
    recorded = replayed.recording.clusters
    timeline, axis = recorded.timeline, StreamAxis(replayed)
    ends = axis.at(timeline.ends)
    spans = max(SPANS_AVERAGED, -(-FEWEST_AVERAGED // timeline.width))
    window = timeline.trailing(spans)
    shares = plots.shares(window, window[:, :1])
    axes, floor = plots.new_axes(plots.WIDE, 3.0), np.zeros(len(shares))
    entries: list[tuple[Any, str]] = []
    drawn = largest([each for each in clusters if recorded.series_of(each)], len(plots.COLOURS))
    for each, colour in zip(drawn, plots.COLOURS, strict=False):
        top = floor + shares[:, recorded.series_of(each)]
        entries.append((axes.fill_between(ends, floor, top, color=colour, linewidth=0), each.name))
        floor = top
    if np.nanmin(floor) < 1 - 1e-9:
        entries.append((axes.fill_between(ends, floor, 1, color=plots.FAINT, linewidth=0), "others"))
    axes.set_ylim(0, 1)
    axes.grid(False)
    plots.in_percent(axes.yaxis)
    axis.label(axes)
    plots.legend(axes, entries, 9 if clusters[0].partition is None else 5)
    caption = f"Among the latest {counted(spans * timeline.width, 'record')} at each point."
    return panel("Shares over time", caption, plots.picture(axes, "Each cluster's share over time"))
