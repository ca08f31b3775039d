"""The two reports, each one page that needs no other file, no script and no network."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from importlib.resources import files

from streamens.evaluation.comparison import tables
from streamens.evaluation.comparison.results import Comparison
from streamens.evaluation.comparison.standings import Runs
from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Content, Html, Section, legible, note, tag
from streamens.evaluation.report.recording import Replayed
from streamens.evaluation.report.sections import (
    accuracy,
    anomalies,
    classes,
    clusters,
    ensemble,
    incidents,
    kinds,
    money,
    positive,
    ranks,
    regression,
    review,
    streams,
    verdict,
    voters,
)
from streamens.evaluation.wording import counted, listed

# Each has `section(replayed) -> Section | None`, and gives None where it has nothing to show.
REPLAY_SECTIONS = (
    incidents,
    money,
    positive,
    review,
    accuracy,
    classes,
    regression,
    ensemble,
    anomalies,
    kinds,
    voters,
    clusters,
)
MOST_SOURCES_NAMED = 3

_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)


def replay_page(replayed: Replayed) -> str:
    with plots.styled():
        sections = [each.section(replayed) for each in REPLAY_SECTIONS]
    return _page(f"Replay of {_named(replayed.sources)}", verdict.opening(replayed), sections)


def comparison_page(comparison: Comparison, runs: Mapping[str, Runs]) -> str:
    with plots.styled():
        sections = [ranks.section(comparison), *streams.sections(comparison, runs)]
    opening = [tag("p", comparison.verdict, class_="verdict"), note(tables.terms(comparison))]
    return _page(f"{len(comparison.candidates)} candidates on {_named(list(runs))}", opening, sections)


def _named(sources: list[str]) -> str:
    if len(sources) > MOST_SOURCES_NAMED:
        return counted(len(sources), "source")
    return listed(["standard input" if each == "-" else legible(each.rpartition("/")[2]) for each in sources])


def _page(title: str, opening: Iterable[Content], sections: Iterable[Section | None]) -> str:
    shown = {f"section-{number}": each for number, each in enumerate(filter(None, sections), 1)}
    style = Html(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
    links = [tag("a", each.title, href=f"#{anchor}") for anchor, each in shown.items()]
    body = tag(
        "body",
        tag("header", tag("h1", title), *opening, tag("nav", *links) if len(links) > 1 else None),
        *(tag("section", tag("h2", each.title), *each.parts, id=anchor) for anchor, each in shown.items()),
        tag("footer", f"streamens {version('streamens')}"),
    )
    head = tag("head", _HEAD, tag("title", title), tag("style", style))
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"
