"""The candidates on each stream: their figures, the bootstrap's intervals, and how they fared over time."""

from collections.abc import Iterator, Mapping

import numpy as np

from streamens.evaluation.comparison import tables
from streamens.evaluation.comparison.measures import MEASURES
from streamens.evaluation.comparison.results import Comparison, StreamResult
from streamens.evaluation.comparison.standings import Runs
from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, Section, legible, note, panel, table, tag, warnings
from streamens.evaluation.wording import counted, p_value

# These two keep the page small.
STREAMS_PLOTTED = 12
MOST_TABLE_ROWS = 2000
MOST_POINTS = 100
MOST_WARNINGS = 5


def sections(comparison: Comparison, runs: Mapping[str, Runs]) -> Iterator[Section]:
    shown = comparison.streams[: MOST_TABLE_ROWS // (len(comparison.candidates) + 8)]
    by_chunk = (
        f"Won and lost: had the best and the worst {MEASURES[comparison.measure].title}. "
        "Deviation: its standard deviation over the chunks. "
        "Normalised: divided by the largest on each chunk, then averaged."
    )
    for number, stream in enumerate(shown):
        plotted = number < STREAMS_PLOTTED
        parts = [
            note(f"{tables.extent(stream)}."),
            tag("p", stream.verdict) if len(comparison.streams) > 1 else None,
            warnings(stream.warnings[:MOST_WARNINGS]),
            panel("Whole stream", None, table(*tables.scores(stream))),
            _intervals(comparison, stream) if plotted and stream.pairs else None,
            _over_time(comparison, stream, runs[stream.source]) if plotted and stream.pairs else None,
            panel("By chunk", by_chunk, table(*tables.chunks(stream, comparison.measure)))
            if stream.chunks
            else None,
        ]
        yield Section(legible(stream.source, 60), parts)
    if more := len(comparison.streams) - len(shown):
        yield Section(counted(more, "more stream"), [note("--json gives the figures for every stream.")])


def _intervals(comparison: Comparison, stream: StreamResult) -> Html:
    measure, leader = MEASURES[comparison.measure], stream.candidates[0].name
    pairs = [pair for pair in stream.pairs if pair.ahead == leader]
    axes = plots.new_axes(plots.WIDE, 0.75 + 0.27 * len(pairs))
    scale = 100 if measure.is_share else 1
    for row, pair in enumerate(pairs):
        colour = plots.BLUE if pair.significant else plots.GREY
        axes.plot([scale * pair.low, scale * pair.high], [row, row], color=colour, linewidth=2.5)
        axes.plot(scale * pair.difference, row, "o", color=colour, markersize=7)
        finding = f"{'real' if pair.significant else 'could be chance'}, {p_value(pair.p_value, named=True)}"
        axes.text(1.02, row, finding, transform=axes.get_yaxis_transform(), va="center")
    axes.axvline(0, color=plots.INK, linewidth=0.8)
    axes.set_yticks(range(len(pairs)), [legible(pair.behind, 32) for pair in pairs], color=plots.INK)
    axes.set(
        ylim=(len(pairs) - 0.4, -0.6), xlabel=measure.title + (", in points" if measure.is_share else "")
    )
    axes.grid(False, axis="y")
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    caption = "With 95% intervals from a block bootstrap."
    if len(stream.pairs) > 1:
        caption += " The p-values allow for every pair having been tested; the intervals do not."
    return panel(
        f"The lead of {legible(leader)}", caption, plots.picture(axes, "The leader's lead over the others")
    )


def _over_time(comparison: Comparison, stream: StreamResult, runs: Runs) -> Html:
    measure, names = (
        MEASURES[comparison.measure],
        [each.name for each in stream.candidates[: len(plots.COLOURS)]],
    )
    # A candidate keeps its colour from stream to stream, where there are enough to go round.
    order = [name for name in comparison.candidates if name in names]
    pooled = -(-stream.chunks // MOST_POINTS)
    starts = np.arange(0, stream.chunks, pooled)
    ends = np.minimum(starts + pooled, stream.chunks) * comparison.chunk_size
    axes = plots.new_axes(plots.WIDE, 3.2)
    entries = []
    for place, name in enumerate(names):
        scores = runs[name].marks.by_chunk[comparison.measure]
        sums = (np.add.reduceat(each, starts) for each in (np.nan_to_num(scores), np.isfinite(scores) * 1.0))
        means = plots.shares(*sums)
        marker = "." if np.isnan(means).any() else ""  # a point between two gaps draws no line
        (line,) = axes.plot(ends, means, marker=marker, color=plots.COLOURS[order.index(name)])
        line.set(linewidth=1.1 if place else 1.9, zorder=3 - place / 100)
        entries.append((line, name))
    plots.along_stream(axes, 0, stream.judged, "records judged")
    if measure.is_share:
        plots.in_percent(axes.yaxis)
    plots.legend(axes, entries, columns=4 if max(map(len, names)) < 28 else 2)
    caption = f"Each point is {'one chunk' if pooled == 1 else f'the mean of {pooled} chunks'}."
    caption += f" These are the best {len(names)} candidates." if len(names) < len(runs) else ""
    title = f"{measure.title[0].upper()}{measure.title[1:]} over time"
    return panel(title, caption, plots.picture(axes, title))
