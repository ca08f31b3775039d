"""Which classes are confused, each one's precision and recall, and whether probabilities can be trusted."""

import numpy as np
from matplotlib.colors import to_hex

from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import (
    Html,
    Section,
    bar,
    legible,
    panel,
    rest,
    side_by_side,
    table,
    tag,
)
from streamens.evaluation.report.recording import Recording, Replayed
from streamens.evaluation.summary import ClassFigures, PredictionFigures
from streamens.evaluation.wording import decimal

MOST_CLASSES = 45  # as many as fit across the page; the rarest beyond these are pooled
FEW_CLASSES = 4  # so few that the matrix fits in half of the page, with its names upright
MOST_WITH_COUNTS = 16
ROWS_IN_ONE_COLUMN = 12
FEWEST_IN_BIN = 5


def section(replayed: Replayed) -> Section | None:
    figures, recording = replayed.summary.prediction, replayed.recording
    if figures is None or not recording.confusion.any():
        return None
    matrix, calibration, by_class = (
        _confusion(recording, figures),
        _calibration(recording, figures),
        _by_class(figures),
    )
    if len(recording.classes) <= FEW_CLASSES:
        return Section("Classes", [side_by_side(tag("div", matrix, by_class), calibration)])
    if len(figures.classes) <= ROWS_IN_ONE_COLUMN:
        return Section("Classes", [matrix, side_by_side(by_class, calibration)])
    return Section("Classes", [matrix, by_class, side_by_side(calibration, _commonest_mistakes(recording))])


def _in_order(figures: PredictionFigures) -> list[ClassFigures]:
    """The commonest first, and then by name, with 2 before 10."""
    return sorted(figures.classes, key=lambda each: (-each.records, len(each.name), each.name))


def _confusion(recording: Recording, figures: PredictionFigures) -> Html:
    place = {each.name: at for at, each in enumerate(_in_order(figures))}
    order = np.argsort([place.get(name, len(place)) for name in recording.classes])
    names = [legible(recording.classes[code], 22) for code in order[:MOST_CLASSES]]
    if len(order) > MOST_CLASSES:
        names[-1] = f"({len(order) - MOST_CLASSES + 1} others)"
    starts = np.arange(len(names))
    counts = np.add.reduceat(
        np.add.reduceat(recording.confusion[np.ix_(order, order)], starts), starts, axis=1
    )
    dense = len(names) > MOST_WITH_COUNTS

    def cell(truth: int, said: int) -> Html:
        count = int(counts[truth, said])
        if not count:
            return tag("td", style="background:#f8fafc")
        share = count / counts[truth].sum()
        shade = 0.05 + 0.7 * share**0.5  # the root lets rare mistakes show
        return tag(
            "td",
            None if dense else f"{count:,}",
            title=f"{names[truth]} as {names[said]}: {count:,} ({share:.1%})",
            style=f"background:{to_hex(plots.BLUES(shade))}",
            class_="dark" if share > 0.35 else None,
        )

    header = tag("thead", tag("tr", tag("th"), *(tag("th", tag("span", name)) for name in names)))
    rows = (
        tag("tr", tag("th", name), *(cell(truth, said) for said in range(len(names))))
        for truth, name in enumerate(names)
    )
    kind = "matrix turned dense" if dense else "matrix turned" if len(names) > FEW_CLASSES else "matrix"
    caption = "Rows are the truth, and columns the prediction. Darker is more of the row."
    caption += " Point at a cell for its count." if dense else ""
    return panel(
        "Confusion matrix", caption, tag("div", tag("table", header, *rows, class_=kind), class_="scrolls")
    )


def _by_class(figures: PredictionFigures) -> Html:
    def row(each: ClassFigures) -> list[str]:
        bars = (
            bar(share, "n/a" if share is None else f"{share:.1%}") for share in (each.precision, each.recall)
        )
        return [legible(each.name), f"{each.records:,}", *bars, decimal(each.f1)]

    rows = [row(each) for each in _in_order(figures)[:MOST_CLASSES]]
    half = len(rows) if len(rows) <= ROWS_IN_ONE_COLUMN else (len(rows) + 1) // 2
    header = ["class", "records", "precision", "recall", "F1"]
    columns = side_by_side(*(table(header, part) for part in (rows[:half], rows[half:]) if part))
    return panel("Precision and recall", None, columns, rest(len(rows), len(figures.classes), "classes"))


def _commonest_mistakes(recording: Recording) -> Html | None:
    mistakes = recording.confusion * (1 - np.eye(len(recording.classes), dtype=np.int64))
    worst = np.argsort(-mistakes, axis=None, kind="stable")[:ROWS_IN_ONE_COLUMN]
    rows = [
        [legible(recording.classes[truth]), legible(recording.classes[said]), f"{mistakes[truth, said]:,}"]
        for truth, said in zip(*np.unravel_index(worst, mistakes.shape), strict=True)
        if mistakes[truth, said]
    ]
    header = ["true class", "predicted as", "records"]
    return panel("Commonest mistakes", None, table(header, rows, words=(0, 1))) if rows else None


def _calibration(recording: Recording, figures: PredictionFigures) -> Html:
    axes = plots.unit_square("probability given", "how often it was right")
    axes.plot([0, 1], [0, 1], color=plots.GREY, linewidth=1, linestyle="--")
    names = ["the prediction", *([legible(figures.positive.name, 20)] if figures.positive else [])]
    entries = []
    for (records, said, right), name, colour in zip(
        recording.calibration, names, plots.COLOURS, strict=False
    ):
        used = records >= min(FEWEST_IN_BIN, max(records.max(), 1))
        points = said[used] / records[used], right[used] / records[used]
        entries.append((axes.plot(*points, color=colour)[0], name))
        axes.scatter(
            *points, s=12 + 160 * records[used] / records.sum(), color=colour, zorder=3, clip_on=False
        )
    if figures.positive:
        plots.legend(axes, entries)
    caption = "Below the diagonal, the model is too sure. Larger dots hold more records."
    return panel("Calibration", caption, plots.picture(axes, "How often each probability came true"))
