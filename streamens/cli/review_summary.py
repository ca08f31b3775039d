"""The review budget's part of a replay's summary."""

from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from streamens.evaluation import review_wording
from streamens.evaluation.summary import ReviewFigures
from streamens.evaluation.wording import percent


def review_section(figures: ReviewFigures) -> tuple[str, list[RenderableType | None]]:
    caught = Text.assemble(
        "precision ",
        (percent(figures.precision), "bold"),
        f" ({figures.caught:,} of {figures.judged:,} with a label), recall ",
        (percent(figures.recall), "bold"),
    )
    header, rows = review_wording.other_budgets(figures)
    columns = (Column(name, justify="right", min_width=9) for name in header)
    table = Table(*columns, box=None, pad_edge=False, header_style="dim")
    for row in rows:
        table.add_row(*row)
    others: list[RenderableType] = [
        Text("Other budgets, each with a fixed threshold set in hindsight:"),
        table,
    ]
    return review_wording.headline(figures), [caught, *(others if rows else [])]
