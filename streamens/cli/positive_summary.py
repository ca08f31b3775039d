"""The precision-recall curve in a replay's summary."""

from rich.table import Column, Table

from streamens.evaluation.positive import listed_points, threshold_text
from streamens.evaluation.summary import CurvePoint
from streamens.evaluation.wording import percent

BAR = 20  # characters, at a precision of 100%


def curve_table(curve: list[CurvePoint]) -> Table:
    columns = (Column(name, justify="right") for name in ("threshold", "recall", "precision"))
    table = Table(*columns, "", box=None, pad_edge=False, header_style="dim")
    for point in listed_points(curve):
        bar = "#" * round(BAR * point.precision)
        table.add_row(threshold_text(point.threshold), percent(point.recall), percent(point.precision), bar)
    return table
