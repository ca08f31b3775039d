"""The review budget's figures as text, for the summary and the report alike."""

from streamens.evaluation.summary import ReviewFigures
from streamens.evaluation.wording import amount, counted, money, percent


def headline(figures: ReviewFigures) -> str:
    spent = f"{counted(figures.reviewed, 'record')} reviewed"
    spent += "" if figures.cases is None else f" in {counted(figures.cases, 'case')}"
    if isinstance(figures.budget, str):
        pace = f"{amount(figures.per_period)} per {_period(figures)}, " if figures.per_period else ""
        return f"Review budget {figures.budget}: {spent} ({pace}{percent(figures.share)})"
    return f"Review budget {100 * figures.budget:g}%: {spent} ({percent(figures.share)})"


def other_budgets(figures: ReviewFigures) -> tuple[list[str], list[list[str]]]:
    """A header, and the rows."""
    is_timed = any(each.per_period for each in figures.other_budgets)
    by_loss = any(each.money is not None for each in figures.other_budgets)
    header = [
        "budget",
        *([f"per {_period(figures)}"] if is_timed else []),
        "expected loss" if by_loss else "threshold",
        "precision",
        "recall",
        *(["money caught"] if by_loss else []),
    ]
    rows = [
        [
            f"{100 * each.share:g}%",
            *([amount(each.per_period)] if is_timed else []),
            money(each.threshold) if by_loss else _score(each.threshold),
            percent(each.precision),
            percent(each.recall),
            *([percent(each.money)] if by_loss else []),
        ]
        for each in figures.other_budgets
    ]
    return header, rows


def _score(threshold: float) -> str:
    return f"{threshold:.4f}" if threshold >= 0.001 else f"{threshold:.6f}"


def _period(figures: ReviewFigures) -> str:
    return str(figures.budget).partition("/")[2].strip()
