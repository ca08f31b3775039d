"""Plots in one style, as pictures inside the page."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter
from numpy.typing import NDArray

from streamens.arrays import Floats
from streamens.evaluation.report.markup import Html, legible, tag
from streamens.evaluation.times import EARLIEST, LATEST, clock_time, moment

WIDE, HALF = 10.4, 5.0  # inches, at which the text of a plot is as large as that of the page
INK, MUTED, FAINT = "#1c2430", "#667085", "#e6e9ef"
# These stay apart under the common kinds of colour blindness.
COLOURS = BLUE, ORANGE, GREEN, PURPLE, RED, SKY, BROWN, GREY = (
    "#1f63c6", "#e69500", "#009e73", "#a25fb8", "#d1432b", "#56b4e9", "#8a6240", "#98a2b3",
)  # fmt: skip
BLUES = LinearSegmentedColormap.from_list("blues", ["#f4f7fc", "#7fb0ee", BLUE, "#0c2a57"])
SIGNED = LinearSegmentedColormap.from_list("signed", ["#7a4a00", ORANGE, "#f4f7fc", BLUE, "#0c2a57"])
MOST_ROWS = 30  # of a heat map
DAY = 86_400.0

_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a class may be called $5
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "streamens",  # the same run gives the same page
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "axes.edgecolor": GREY,
    "text.color": INK,
    **dict.fromkeys(["axes.labelcolor", "xtick.color", "ytick.color"], MUTED),
    "legend.frameon": False,
    "lines.linewidth": 1.5,
}


@contextmanager
def styled() -> Iterator[None]:
    """Every plot is made inside this, whatever the user's own matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_axes(width: float, height: float) -> Axes:
    return Figure((width, height), layout="constrained").add_subplot()


def picture(axes: Axes, description: str) -> Html:
    """An image and not inline SVG, so that nothing in it can reach the page."""
    svg = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return tag(
        "img", src=f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}", alt=description
    )


def legend(axes: Axes, entries: Sequence[tuple[Any, str]], columns: int = 4) -> None:
    handles, names = zip(*entries, strict=True)
    names = tuple(map(legible, names))
    axes.legend(handles, names, ncols=columns, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.2)


def along_stream(axes: Axes, start: float, stop: float, unit: str = "records") -> None:
    axes.set(xlim=(start, max(stop, start + 1)), xlabel=unit)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def without_strays(times: Floats) -> Floats:
    """A missing time, or a stray one that would squeeze the rest into a corner, goes among its neighbours."""
    first, last = np.nanquantile(times, [0.02, 0.98], method="nearest")
    sound = np.flatnonzero((times >= 2 * first - last) & (times <= 2 * last - first))
    mended = np.interp(np.arange(len(times)), sound, times[sound])
    return np.asarray(mended.clip(EARLIEST + 400 * DAY, LATEST - 400 * DAY))  # the axis needs room for ticks


def as_days(seconds: Floats) -> Floats:
    return np.asarray(seconds / DAY + dates.date2num(moment(0)))  # type: ignore[no-untyped-call]


def in_time(axes: Axes, start: float, stop: float, ticks: int = 9) -> None:
    locator = dates.AutoDateLocator(UTC, minticks=2, maxticks=ticks)  # type: ignore[no-untyped-call]
    formats = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
    zeros = ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]
    formatter = dates.ConciseDateFormatter(  # type: ignore[no-untyped-call]
        locator, UTC, formats, zero_formats=zeros, show_offset=False
    )
    axes.set_xlim(*as_days(np.array([start, max(stop, start + ticks)])))
    axes.set_xlabel(f"from {clock_time(start)} UTC", loc="left")
    axes.xaxis.set(major_locator=locator, major_formatter=formatter)


def in_percent(*axis: Any) -> None:
    for each in axis:
        each.set_major_formatter(PercentFormatter(1))


def unit_square(across: str, up: str) -> Axes:
    axes = new_axes(HALF, 3.9)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)
    in_percent(axes.xaxis, axes.yaxis)
    return axes


def heat_map(axes: Axes, values: NDArray[np.float64], rows: Sequence[str], **options: Any) -> None:
    """One row for each name. NaN is left blank, and a negative value is orange."""
    known = values[~np.isnan(values)]
    top = float(np.abs(known).max(initial=0)) or 1.0
    colours, bottom = (SIGNED, -top) if known.min(initial=0) < 0 else (BLUES, 0)
    image = axes.imshow(
        values, colours, aspect="auto", interpolation="none", vmin=bottom, vmax=top, **options
    )
    axes.set_yticks(range(len(rows)), [legible(name, 24) for name in rows], color=INK)
    axes.hlines(np.arange(len(rows) - 1) + 0.5, *axes.get_xlim(), color="white", linewidth=1.2)
    axes.grid(False)
    axes.tick_params(axis="y", length=0)
    axes.spines[:].set_visible(False)
    key = axes.figure.colorbar(image, fraction=0.04, pad=0.02, aspect=max(2 * len(rows), 8))
    key.ax.spines[:].set_visible(False)
    key.ax.set_ylim(known.min(initial=0), top)


def shares(part: NDArray[np.float64], whole: NDArray[np.float64]) -> NDArray[np.float64]:
    """NaN, which leaves a gap in a line, where the whole is nothing."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))
