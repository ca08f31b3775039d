"""HTML in which text stays text: whatever is not already `Html` is escaped."""

import html
from collections.abc import Iterable, Sequence
from typing import NamedTuple

LONGEST_TEXT = 2000
LONGEST_NAME = 40


class Html(str):
    """Markup of our own making."""


Content = str | None  # None is left out


class Section(NamedTuple):
    title: str
    parts: Sequence[Content]


def legible(text: str, longest: int = LONGEST_NAME) -> str:
    """Cut to length, with control codes and changes of direction spelt out."""
    if len(text) > longest:  # names that differ often do so only at their ends
        text = f"{text[: longest * 2 // 3]}…{text[-(longest // 3 - 1) :]}"
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def tag(name: str, *content: Content, **attributes: str | None) -> Html:
    """`class_` stands for `class`."""
    opening = name + "".join(
        f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items() if value is not None
    )
    inner = "".join(
        each if isinstance(each, Html) else html.escape(legible(each, LONGEST_TEXT))
        for each in content
        if each is not None
    )
    return Html(f"<{opening}>" if name == "img" else f"<{opening}>{inner}</{name}>")


def panel(title: str, caption: Content, *content: Content) -> Html:
    return tag("figure", tag("figcaption", tag("h3", title), caption and note(caption)), *content)


def side_by_side(*panels: Content) -> Html:
    return tag("div", *panels, class_="columns")


def note(text: str) -> Html:
    return tag("p", text, class_="note")


def lines(texts: Iterable[str]) -> Html:
    return tag("div", *(tag("div", text) for text in texts))


def tiles(figures: Iterable[tuple[str, str]]) -> Html:
    return tag("dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in figures))


def warnings(texts: Iterable[str]) -> Html | None:
    items = [tag("li", text) for text in texts]
    return tag("ul", *items, class_="warnings") if items else None


def table(header: Sequence[str], rows: Iterable[Sequence[str]], words: Sequence[int] = (0,)) -> Html:
    """The columns listed in `words` hold text, and the others figures."""

    def line(cell: str, values: Sequence[str]) -> Html:
        cells = (tag(cell, each, class_="text" if at in words else None) for at, each in enumerate(values))
        return tag("tr", *cells)

    whole = tag("table", tag("thead", line("th", header)), tag("tbody", *(line("td", row) for row in rows)))
    return tag("div", whole, class_="scrolls")


def bar(share: float | None, text: str) -> Html:
    """A figure beside a bar, of which `share` is filled."""
    filled = tag("i", style=f"width:{min(max(share or 0, 0), 1):.1%}")
    return tag("span", tag("span", filled), tag("b", text), class_="bar")


def rest(shown: int, total: int, what: str) -> Html | None:
    return note(f"{total - shown:,} more {what} not shown.") if total > shown else None
