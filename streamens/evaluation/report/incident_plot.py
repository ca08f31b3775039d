"""One key's field along the stream and close up, with its expected band and its incidents shaded."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from streamens.arrays import Floats
from streamens.evaluation.report import plots
from streamens.evaluation.report.incident_log import Incident
from streamens.evaluation.report.markup import Html, legible
from streamens.evaluation.report.traces import SIGNS, Points

BAND, SHADE = "#6ea3e866", "#f8d3cb"  # the band lets the shade show through
MOST_DRAWN = 600  # points, about one for each pixel
MOST_SHADED = 50
CONTEXT = 40  # records, at least, on either side of the close-up's incident
PAUSE = 6  # usual steps with no record, which break the line
RARE_PAUSES = 0.02  # of the points; an uneven stream has more, and breaking at them would erase its line


class Line(NamedTuple):
    """In order of `x`: seconds if the stream has times, or else rows."""

    x: Floats
    ages: Floats
    extremes: Floats  # [point, 4], as in `Points`


def incident_plot(
    points: Points, series: int, name: str, incidents: Sequence[Incident], now: float | None
) -> Html:
    """The close-up is of the first incident. `now` is the stream's time at its end, if it has one."""
    in_time = now is not None and not np.isnan(points.times).all()
    x = plots.without_strays(points.times) if in_time else points.rows.astype(np.float64)
    order = np.argsort(x, kind="stable")
    line = Line(x[order], points.ages[order].astype(np.float64), points.extremes[order, series])
    step = _usual_step(line)
    start, stop = x.min(), x.max()
    if in_time and now is not None and any(each.event.kind == "absent" for each in incidents):
        stop = max(stop, min(now, stop + 10 * (stop - start)))
    # Sorted, since times may run backwards.
    spans = np.sort([_span(each, points, x) for each in incidents[:MOST_SHADED]]).clip(start, stop)
    margin = max(CONTEXT * step, (spans[0, 1] - spans[0, 0]) / 2)
    near = max(spans[0, 0] - margin, start), min(spans[0, 1] + margin, stop)

    whole, close = Figure((plots.WIDE, 2.6), layout="constrained").subplots(1, 2, width_ratios=[2, 1])
    for axes, limits, ticks in ((close, near, 5), (whole, (start, stop), 9)):
        entries = _draw(axes, line, limits, spans, step if in_time else np.inf, in_time)
        if in_time:
            plots.in_time(axes, *limits, ticks)
        else:
            plots.along_stream(axes, *limits, "row")
            axes.locator_params("x", nbins=ticks - 1)
    plots.legend(whole, [(entries[0][0], name), *entries[1:]])
    close.set_title(
        "the worst, close up" if len(incidents) > 1 else "close up", loc="left", fontsize="medium"
    )
    return plots.picture(whole, f"{legible(name)} along the stream, with its incidents shaded")


def ranked_plot(drawn: Sequence[tuple[str, Points, int]], incident: Incident, now: float) -> Html:
    """An incident's series on one time axis. Each has its name, and its place in `Points`."""
    start, end = incident.event.start or now, incident.event.end or now
    figure = Figure((plots.WIDE, 0.5 + 0.95 * len(drawn)), layout="constrained")
    rows = figure.subplots(len(drawn), 1, sharex=True, squeeze=False)[:, 0]
    for axes, (name, points, series) in zip(rows, drawn, strict=True):
        x = plots.without_strays(points.times)
        order = np.argsort(x, kind="stable")
        line = Line(x[order], points.ages[order].astype(np.float64), points.extremes[order, series])
        step = _usual_step(line)
        if axes is rows[0]:
            margin = max(CONTEXT * step, (end - start) / 2)
            limits = start - margin, min(end + margin, max(now, end))
        _draw(axes, line, limits, np.array([[start, end]]), step, True)
        axes.set_title(name, loc="left", fontsize="medium", parse_math=False)
        axes.locator_params("y", nbins=3)
    plots.in_time(rows[-1], *limits, 9)
    return plots.picture(rows[0], "The incident's series, likeliest cause first")


def _usual_step(line: Line) -> float:
    """From one record to the next."""
    steps = np.diff(line.x) / np.maximum(np.abs(np.diff(line.ages)), 1)
    return float(np.median(steps[steps > 0])) if steps.any() else 1.0


def _span(incident: Incident, points: Points, x: Floats) -> tuple[float, float]:
    def place(time: float | None, row: int | None, unknown: float) -> float:
        """By its row, where its time is missing or off the plot."""
        if time is not None and (row is None or x.min() <= time <= x.max()):
            return time
        return unknown if row is None else float(np.interp(row, points.rows, x))

    end = np.inf if incident.is_open else place(incident.event.end, incident.last, np.inf)
    return place(incident.event.start, incident.opened, -np.inf), end


def _draw(
    axes: Axes, line: Line, limits: tuple[float, float], spans: Floats, step: float, in_time: bool
) -> list[tuple[Any, str]]:
    x, (least, most, low, high) = _visible(line, *limits, step)
    spans = spans[(spans[:, 1] >= limits[0]) & (spans[:, 0] <= limits[1])]
    x, spans = (plots.as_days(x), plots.as_days(spans)) if in_time else (x, spans)
    values = np.repeat(x, 2), np.column_stack([least, most]).ravel()
    entries: list[tuple[Any, str]] = [(axes.plot(*values, color=plots.INK, linewidth=0.6)[0], "")]
    seen = np.concatenate([least, most])
    if np.isfinite(low + high).any():
        entries.append((axes.fill_between(x, low, high, color=BAND, linewidth=0, zorder=1.5), "expected"))
        seen = np.concatenate([seen, np.nanquantile([low, high], [0.02, 0.98])])
    for begins, ends in spans:  # the edge keeps a short one visible
        shade = axes.axvspan(begins, ends, facecolor=SHADE, edgecolor=SHADE, linewidth=2.5, zorder=1)
    marks = np.insert(spans, 2, np.nan, axis=1).ravel()
    axes.plot(marks, np.ones(len(marks)), "|-", color=plots.RED, transform=axes.get_xaxis_transform())
    if np.isfinite(seen).any() and (height := np.nanmax(seen) - np.nanmin(seen)):
        axes.set_ylim(np.nanmin(seen) - height / 20, np.nanmax(seen) + height / 10)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value + 0:,.10g}"))
    return [*entries, (shade, "incident")]


def _visible(line: Line, start: float, stop: float, step: float) -> tuple[Floats, Floats]:
    """The points in this range, merged to about a pixel each, with NaN in each pause."""
    within = slice(max(np.searchsorted(line.x, start) - 1, 0), np.searchsorted(line.x, stop, "right") + 1)
    x, ages, extremes = (each[within] for each in line)
    pixels = (x - start) * MOST_DRAWN // ((stop - start) or 1)
    first = np.flatnonzero(np.append(True, np.diff(pixels) > 0))
    is_pause = np.diff(x) > PAUSE * step * np.maximum(np.abs(np.diff(ages)), 1)
    is_pause &= is_pause.sum() <= 1 + RARE_PAUSES * len(x)
    pauses = np.flatnonzero(is_pause[first[1:] - 1]) + 1
    x, extremes = x[first], np.fmax.reduceat(extremes, first) * SIGNS
    return np.insert(x, pauses, x[pauses]), np.insert(extremes, pauses, np.nan, axis=0).T
