"""What the review budget caught, beside other budgets."""

from matplotlib.ticker import FuncFormatter, NullLocator

from streamens.evaluation import review_wording
from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, Section, panel, side_by_side, table, tag, tiles
from streamens.evaluation.report.recording import Replayed
from streamens.evaluation.summary import ReviewFigures
from streamens.evaluation.wording import percent


def section(replayed: Replayed) -> Section | None:
    if (figures := replayed.summary.review) is None:
        return None
    opening = tag("p", f"{review_wording.headline(figures)}.")
    caught = {
        "reviewed, with a label": f"{figures.judged:,}",
        "positives caught": f"{figures.caught:,}",
        "precision": percent(figures.precision),
        "recall": percent(figures.recall),
    }
    header, rows = review_wording.other_budgets(figures)
    if not rows:
        return Section("Review", [opening, tiles(caught.items())])
    caption = "Each with the fixed threshold that would have spent it, set in hindsight."
    others = panel("Other budgets", caption, table(header, rows, words=()))
    return Section("Review", [opening, tiles(caught.items()), side_by_side(_by_budget(figures), others)])


def _by_budget(figures: ReviewFigures) -> Html:
    axes, entries = plots.new_axes(plots.HALF, 3.2), []
    shares = [each.share for each in figures.other_budgets]
    for name, colour in (("precision", plots.BLUE), ("recall", plots.ORANGE), ("money", plots.GREEN)):
        if None in (values := [getattr(each, name) for each in figures.other_budgets]):
            continue
        entries.append((axes.plot(shares, values, color=colour, marker=".")[0], name))
        if figures.share and (own := getattr(figures, name, None)) is not None:
            axes.scatter(figures.share, own, s=70, color=colour, edgecolor=plots.INK, zorder=3)
    axes.set(xscale="log", ylim=(-0.03, 1.03), xlabel="share of records reviewed", xticks=shares)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    plots.in_percent(axes.yaxis)
    plots.legend(axes, entries)
    caption = "The large dots are this run, whose threshold was learnt from the past alone."
    return panel("Precision and recall by budget", caption, plots.picture(axes, "Both, against the budget"))
