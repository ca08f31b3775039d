"""The candidates across streams: the critical-difference diagram."""

import numpy as np

from streamens.evaluation.comparison import tables
from streamens.evaluation.comparison.measures import MEASURES
from streamens.evaluation.comparison.results import AcrossStreams, Comparison
from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, Section, legible, panel, table

ROW_INCHES = 0.27
MARGIN = 0.45  # room for names on each side, as a share of the axis


def section(comparison: Comparison) -> Section | None:
    if (across := comparison.across_streams) is None:
        return None
    caption = (
        f"Mean rank by {MEASURES[comparison.measure].title}; 1 is best. A bar joins candidates that "
        f"Nemenyi's test cannot tell apart: those within {across.critical_difference:.2f} of each other."
    )
    if across.test == "wilcoxon":
        caption += (
            " For two candidates, the verdict rests on Wilcoxon's test, which also weighs each win's size."
        )
    else:
        caption += " The verdict rests on Holm's test against the first, which can find more."
    diagram = panel("Critical difference", caption, _diagram(across))
    return Section(
        f"Across {across.streams} streams", [diagram, panel("Ranks", None, table(*tables.ranking(across)))]
    )


def cliques(mean_ranks: list[float], critical: float) -> list[tuple[int, int]]:
    """The first and last of each longest run of ascending ranks that lie within `critical` of each other."""
    lasts = (np.searchsorted(mean_ranks, np.add(mean_ranks, critical)) - 1).tolist()
    return [(first, last) for first, last in enumerate(lasts) if last > first and last not in lasts[:first]]


def _diagram(across: AcrossStreams) -> Html:
    candidates = sorted(across.candidates, key=lambda each: each.mean_rank)
    ranks, count = [each.mean_rank for each in candidates], len(candidates)
    joined, on_left = cliques(ranks, across.critical_difference), (count + 1) // 2
    first_row = 1.2 + 0.45 * len(joined)
    axes = plots.new_axes(plots.WIDE, ROW_INCHES * (first_row + on_left + 2.6))
    length = max(count - 1, across.critical_difference)
    axes.set(xlim=(1 - MARGIN * length, 1 + (1 + MARGIN) * length), ylim=(first_row + on_left - 0.4, -3))
    axes.set_axis_off()

    axes.plot([1, count], [0, 0], color=plots.INK, linewidth=1)
    for rank in range(1, count + 1):
        axes.plot([rank, rank], [0, -0.25], color=plots.INK, linewidth=1)
        axes.text(rank, -0.4, str(rank), ha="center", va="bottom", color=plots.MUTED)
    axes.plot([1, 1 + across.critical_difference], [-1.8, -1.8], "|-", color=plots.RED)
    axes.text(1, -2.15, f"critical difference {across.critical_difference:.2f}", color=plots.RED, va="bottom")

    for place, each in enumerate(candidates):
        left = place < on_left
        row = first_row + (place if left else count - 1 - place)
        end = 1 - 0.02 * length if left else count + 0.02 * length
        axes.plot([each.mean_rank, each.mean_rank, end], [0, row, row], color=plots.BLUE, linewidth=1)
        axes.plot(each.mean_rank, 0, "o", color=plots.BLUE, markersize=4)
        name = f"{legible(each.name, 26)} ({each.mean_rank:.2f})"
        beyond = end + (-0.01 if left else 0.01) * length
        axes.text(beyond, row, name, ha="right" if left else "left", va="center", in_layout=False)
    for row, (first, last) in enumerate(joined):
        ends = ranks[first] - 0.005 * length, ranks[last] + 0.005 * length
        axes.plot(ends, [0.6 + 0.45 * row] * 2, color=plots.INK, linewidth=3.5, solid_capstyle="round")
    return plots.picture(axes, "The critical-difference diagram")
