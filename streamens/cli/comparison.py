"""The result of a comparison, for a person."""

from rich.table import Table
from rich.text import Text

from streamens.cli.terminal import plain_console, printable
from streamens.evaluation.comparison import tables
from streamens.evaluation.comparison.results import Comparison


def print_comparison(comparison: Comparison) -> None:
    console = plain_console()

    def say(text: str, style: str = "") -> None:
        console.print()
        console.print(Text(printable(text), style=style), soft_wrap=True)

    def show(grid: tables.Grid) -> None:
        console.print()
        console.print(_table(grid))

    console.print(printable(tables.terms(comparison)))
    for stream in comparison.streams:
        say(f"{stream.source}: {tables.extent(stream)}", "bold")
        show(tables.scores(stream))
        if stream.chunks:
            show(tables.chunks(stream, comparison.measure))
        for warning in stream.warnings:
            say(f"Warning: {warning}", "yellow")
        if len(comparison.streams) > 1:
            say(stream.verdict)
    if across := comparison.across_streams:
        say(f"Across {across.streams} streams", "bold")
        show(tables.ranking(across))
        if across.test == "friedman":
            say(f"Nemenyi's critical difference in mean rank is {across.critical_difference:.2f}.")
    say(comparison.verdict, "bold")
    console.file.flush()


def _table(grid: tables.Grid) -> Table:
    table = Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
    table.add_column(grid.header[0], overflow="fold")
    for title in grid.header[1:]:
        table.add_column("\n".join(title.rsplit(" ", 1)), justify="right", no_wrap=True)
    for row in grid.rows:
        table.add_row(*map(printable, row))
    return table
