"""Figures and lists as they stand in a sentence."""

from collections.abc import Sequence

from streamens.evaluation.summary import IncidentFigures
from streamens.evaluation.times import duration


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.2%}"


def decimal(figure: float | None, digits: int = 3) -> str:
    return "n/a" if figure is None else f"{figure:.{digits}f}"


def cohesion(figure: float | None) -> str:
    return "lapsed" if figure is None else decimal(figure, 2)


def amount(figure: float | None) -> str:
    """A figure in the user's own unit, which may be of any size: four digits of it."""
    if figure is None:
        return "n/a"
    return f"{figure:,.0f}" if 1000 <= abs(figure) < 1e7 else f"{figure:.4g}"


def money(figure: float) -> str:
    """In the user's own currency. Large sums need no cents."""
    return (
        f"{figure:,.0f}"
        if abs(figure) >= 100 or not figure
        else f"{figure:,.2f}"
        if abs(figure) >= 1
        else f"{figure:.3g}"
    )


def r_squared(figure: float | None) -> str:
    """It is at most 1, but has no floor."""
    return decimal(figure) if figure is None or figure > -100 else amount(figure)


def error_size(error: float, is_numeric: bool) -> str:
    return amount(error) if is_numeric else f"{error:.1%}"


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def time_to_detect(figures: IncidentFigures) -> str:
    if (records := figures.median_records_to_detect) is not None:
        return f"{records:,g} record{'' if records == 1 else 's'}"
    return "n/a" if figures.median_seconds_to_detect is None else duration(figures.median_seconds_to_detect)


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def p_value(p: float, named: bool = False) -> str:
    if p < 0.001:
        return "p < 0.001" if named else "< 0.001"
    return f"p = {p:.3f}" if named else f"{p:.3f}"


def teaching(delay: int | str, fraction: float, ask_rate: float | None) -> str:
    late = f"{delay if isinstance(delay, str) else counted(delay, 'record')} late" if delay else "at once"
    if ask_rate is not None:
        return f"Labels are asked for on at most {100 * ask_rate:g}% of the records, and learnt {late}."
    return f"{'Labels' if fraction == 1 else f'{100 * fraction:g}% of the labels'} are learnt {late}."


def size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:,.0f} kB"
