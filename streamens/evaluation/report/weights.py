"""A plot of weights over time, for experts, members and detectors alike."""

from collections.abc import Callable

import numpy as np

from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, panel, rest
from streamens.evaluation.report.recording import MOST_SAMPLES, Replayed
from streamens.evaluation.report.stream_axis import StreamAxis
from streamens.outcome import Status

NAMES_SHARE = 0.14


def weights_over_time(
    replayed: Replayed, weights_of: Callable[[Status], dict[str, float]], title: str, caption: str
) -> Html | None:
    """A row for each name, in the order given. Where there are too many, the heaviest."""
    samples = replayed.recording.samples
    weights = [weights_of(sample) for sample in samples]
    names = list(dict.fromkeys(name for each in reversed(weights) for name in each))
    if not names:
        return None
    values = np.array([[each.get(name, np.nan) for each in weights] for name in names])
    kept = np.sort(np.argsort(-np.nansum(np.abs(values), axis=1), kind="stable")[: plots.MOST_ROWS])
    axis = StreamAxis(replayed)
    moments = axis.evenly(2 * MOST_SAMPLES)
    following = np.searchsorted([sample.records for sample in samples], moments).clip(max=len(samples) - 1)

    axes = plots.new_axes(plots.WIDE, 0.8 + 0.2 * max(len(kept), 3))
    axis.label(axes)
    extent = *axes.get_xlim(), len(kept) - 0.5, -0.5
    plots.heat_map(axes, values[np.ix_(kept, following)], [names[row] for row in kept], extent=extent)
    # The same margin for names in every such plot, so that their times line up down the page.
    axes.annotate(" ", (-NAMES_SHARE, 0.5), xycoords="axes fraction")
    return panel(title, caption, plots.picture(axes, title), rest(len(kept), len(names), "lighter rows"))
