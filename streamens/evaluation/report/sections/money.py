"""The money caught, missed and wrongly blocked, with the largest examples of each."""

import numpy as np

from streamens.evaluation import money_wording
from streamens.evaluation.money import RESULTS
from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, Section, legible, panel, rest, table, tag
from streamens.evaluation.report.recording import Replayed
from streamens.evaluation.summary import MoneyFigures
from streamens.evaluation.wording import decimal, money

MOST_DECIDERS = 20
LONGEST_REASONS = 300


def section(replayed: Replayed) -> Section | None:
    if not (figures := replayed.summary.money):
        return None
    parts = [_over_time(replayed, figures), _examples(figures), _deciders(figures)]
    return Section("Money" if figures.amount else "Decisions", parts) if any(parts) else None


def _over_time(replayed: Replayed, figures: MoneyFigures) -> Html | None:
    recording = replayed.recording
    if (origin := recording.periods.origin) is None or not recording.money.totals.any():
        return None
    axes, entries = plots.new_axes(plots.WIDE, 2.8), []
    ends, is_timed = recording.money.ends.astype(np.float64) + origin, replayed.config.time is not None
    across = plots.as_days(ends) if is_timed else ends
    running, colours = recording.money.totals.cumsum(axis=0).T, (plots.BLUE, plots.ORANGE, plots.RED)
    for name, sums, colour in zip(
        RESULTS if figures.decided else RESULTS[:2], running, colours, strict=False
    ):
        entries.append((axes.plot(across, sums, color=colour)[0], name))
    (plots.in_time if is_timed else plots.along_stream)(axes, origin, ends[-1])
    axes.set(ylim=(0, None), ylabel=legible(figures.amount or "records"))
    axes.yaxis.set_major_formatter("{x:,.12g}")
    plots.legend(axes, entries)
    caption = "By when the records came. A positive that was reviewed counts as caught."
    return panel(
        "Running totals", caption, plots.picture(axes, "Caught, missed and wrongly blocked over time")
    )


def _examples(figures: MoneyFigures) -> Html | None:
    if not (examples := figures.examples):
        return None
    columns: dict[str, list[str]] = {
        "result": [tag("span", each.result, class_="unbroken") for each in examples],
        "record": [legible(money_wording.name_of(each)) for each in examples],
    }
    if any(each.time for each in examples):
        columns["time (UTC)"] = [(each.time or "")[:16].replace("T", " ") for each in examples]
    if figures.amount:
        columns["amount"] = ["" if each.amount is None else money(each.amount) for each in examples]
    columns["score"] = ["" if each.score is None else decimal(each.score) for each in examples]
    columns["action"] = [each.action for each in examples]
    columns["why"] = [legible(money_wording.why(each), LONGEST_REASONS) for each in examples]
    listing = table(list(columns), zip(*columns.values(), strict=True), [0, len(columns) - 1])
    return panel("Examples", f"The {'largest' if figures.amount else 'first'} of each kind.", listing)


def _deciders(figures: MoneyFigures) -> Html | None:
    if not (rows := money_wording.deciders(figures)):
        return None
    listing = table(["decided by", "action", "records"], rows[:MOST_DECIDERS], words=(0, 1))
    caption = "Of all records, whether or not their labels have come."
    return panel("Who decided", caption, listing, rest(MOST_DECIDERS, len(rows), "rows"))
