"""The review budget's figures as text, for the summary and the report alike."""

from streamens.evaluation.summary import ReviewFigures
from streamens.evaluation.wording import amount, counted, percent


def headline(figures: ReviewFigures) -> str:
    spent = f"{counted(figures.reviewed, 'record')} reviewed"
    if isinstance(figures.budget, str):
        pace = f"{amount(figures.per_period)} per {_period(figures)}, " if figures.per_period else ""
        return f"Review budget {figures.budget}: {spent} ({pace}{percent(figures.share)})"
    return f"Review budget {100 * figures.budget:g}%: {spent} ({percent(figures.share)})"


def other_budgets(figures: ReviewFigures) -> tuple[list[str], list[list[str]]]:
    """A header, and the rows."""
    is_timed = any(each.per_period for each in figures.other_budgets)
    header = [
        "budget",
        *([f"per {_period(figures)}"] if is_timed else []),
        "threshold",
        "precision",
        "recall",
    ]
    rows = [
        [
            f"{100 * each.share:g}%",
            *([amount(each.per_period)] if is_timed else []),
            f"{each.threshold:.4f}" if each.threshold >= 0.001 else f"{each.threshold:.6f}",
            percent(each.precision),
            percent(each.recall),
        ]
        for each in figures.other_budgets
    ]
    return header, rows


def _period(figures: ReviewFigures) -> str:
    return str(figures.budget).partition("/")[2].strip()
