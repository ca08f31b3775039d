"""The figures in money as text, for the summary and the report alike."""

from collections.abc import Iterator

from streamens.evaluation.summary import Example, MoneyFigures, Summary, Total
from streamens.evaluation.wording import counted, listed, money

_DONE = {"block": "blocked", "review": "reviewed", "allow": "allowed"}


def judged(summary: Summary) -> MoneyFigures | None:
    """The figures, unless no record has a label to go by."""
    return summary.money if summary.prediction and summary.prediction.judged else None


def size(figures: MoneyFigures, total: Total) -> str:
    """With no amount field, records are counted."""
    return money(total.amount) if figures.amount else f"{total.records:,}"


def headline(figures: MoneyFigures) -> str:
    whole = figures.caught.amount + figures.missed.amount
    share = f" ({figures.caught.amount / whole:.0%})" if whole else ""
    parts = [f"caught {size(figures, figures.caught)}{share}", f"missed {size(figures, figures.missed)}"]
    if figures.decided:
        parts.append(f"wrongly blocked {size(figures, figures.wrongly_blocked)}")
    return f"{'Money' if figures.amount else 'Positives'} {', '.join(parts)}"


def remarks(figures: MoneyFigures) -> Iterator[str]:
    """What was saved, and what the headline leaves unsaid."""
    caught, missed = figures.caught.records, figures.missed.records
    if figures.decided:
        costs = {"false blocks": figures.false_blocks_cost, "reviews": figures.reviews_cost}
        paid = listed([f"{money(cost)} for {name}" for name, cost in costs.items() if cost])
        yield f"Saved {money(figures.saved)}{f', after {paid}' if paid else ''}."
        blocked = figures.blocked.records
        yield (
            f"Of {counted(caught + missed, 'positive')}, {blocked:,} were blocked and {caught - blocked:,} "
            f"reviewed. Wrongly blocked: {counted(figures.wrongly_blocked.records, 'record')}."
        )
    else:
        yield f"Of {counted(caught + missed, 'positive')}, {caught:,} were reviewed."
    reasons = {"came before the first score": figures.unscored, "was let through": figures.let_through}
    if why := [f"{size(figures, each)} {name}" for name, each in reasons.items() if each and each.records]:
        yield f"Of what was missed, {listed(why)}."
    if not figures.simulated:
        yield from _on_unknown_outcomes(figures)
    if figures.unpriced:
        yield f"Left out of the sums, for want of an amount: {counted(figures.unpriced, 'record')}."


def _on_unknown_outcomes(figures: MoneyFigures) -> Iterator[str]:
    blocks = sum(each.records for each in figures.decided if each.action == "block")
    if (unknown := blocks - figures.blocked.records - figures.wrongly_blocked.records) > 0:
        yield f"Left out, for want of an outcome: {counted(unknown, 'blocked record')}."
        if (right := figures.estimated_blocked) and (wrong := figures.estimated_wrongly_blocked):
            yield (
                f"Going by those let through, the model blocked about {size(figures, right)} rightly "
                f"and {size(figures, wrong)} wrongly."
            )


def deciders(figures: MoneyFigures) -> list[list[str]]:
    """Rows of who decided, what was done, and how often."""
    return [[each.by, _DONE[each.action], f"{each.records:,}"] for each in figures.decided]


def name_of(example: Example) -> str:
    return example.id or f"row {example.row:,}"


def why(example: Example) -> str:
    """A list's or a rule's name, or else the model's reasons."""
    if example.decided_by not in (None, "model"):
        return str(example.decided_by)
    return example.because or ("no score yet" if example.score is None else f"score {example.score:.2g}")
