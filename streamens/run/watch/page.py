"""The incidents as HTML: one document, with no script and no other file."""

import math
from collections.abc import Sequence
from datetime import datetime
from html import escape
from itertools import groupby
from urllib.parse import quote

from streamens import labelsets
from streamens.evaluation.times import duration, moment
from streamens.run.delivery.events import Event
from streamens.run.watch.board import Entry

VERDICTS = {"not-a-problem": "Not a problem", "accept-as-normal": "Accept as normal"}
PLOTS_IN_LIST = 2
WIDTH, HEIGHT = 600, 100

STYLE = """
:root { color-scheme: light dark; --ink: #1c2330; --soft: #596273; --paper: #f4f5f7; --card: #fff;
  --rule: #d9dde4; --line: #1d5fbf; --critical: #c0272d; --warning: #9a5b00 }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e7ec; --soft: #9aa3b2; --paper: #14171c;
  --card: #1d2128; --rule: #343a45; --line: #79adf7; --critical: #ff7b7b; --warning: #f0b24a } }
* { box-sizing: border-box }
body { max-width: 56rem; margin: 0 auto; padding: 1rem; background: var(--paper); color: var(--ink);
  font: 1rem/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { font-size: 1.25rem; margin: 0 } h2 { font-size: 1rem; margin: 1.5rem 0 .5rem }
h3 { font-size: 1.05rem; margin: .25rem 0 } a { color: inherit } p { margin: .25rem 0 }
small, .soft { color: var(--soft); font-size: .85rem }
article, .trouble { margin: .75rem 0; padding: .75rem 1rem; background: var(--card);
  border: 1px solid var(--rule); border-left: 4px solid var(--tone, var(--rule)); border-radius: 6px }
.critical, .trouble { --tone: var(--critical) } .warning { --tone: var(--warning) }
b { color: var(--tone) }
code { display: inline-block; margin: 1px 0; padding: 0 .35rem; border-radius: 4px; background: var(--paper);
  font-size: .8rem }
ol { margin: .5rem 0; padding-left: 1.25rem } li { margin: .75rem 0 }
.plot { display: grid; grid-template-columns: 3.5rem minmax(0, 1fr); gap: 0 .4rem; margin-top: .25rem }
.plot small { display: flex; justify-content: space-between; font-size: .75rem; white-space: nowrap }
.plot .y { flex-direction: column; text-align: right } .plot .x { grid-column: 2 }
svg { width: 100%; height: 6rem; overflow: visible; border-bottom: 1px solid var(--rule) }
svg * { vector-effect: non-scaling-stroke; fill: none; stroke-linejoin: round; stroke-linecap: round }
.band { fill: var(--line); opacity: .16 } .during { fill: var(--critical); opacity: .09 }
.observed { stroke: var(--line); stroke-width: 2 } .expected { stroke: var(--soft); stroke-dasharray: 3 4 }
form { display: flex; flex-wrap: wrap; gap: .5rem; margin: .5rem 0 }
button { min-height: 44px; padding: 0 .9rem; border: 1px solid var(--soft); border-radius: 6px;
  background: var(--card); color: inherit; font: inherit; cursor: pointer }
"""


def path_of(id_: str) -> str:
    return f"incidents/{quote(id_, safe='')}"


def overview(name: str, entries: Sequence[Entry], status: str, troubles: Sequence[str]) -> str:
    """Links are relative, so a proxy may serve it under any path."""
    is_open = [entry for entry in entries if entry.is_open]
    is_open.sort(key=lambda entry: entry.event["severity"] != "critical")
    cards = "".join(_card(entry, "", PLOTS_IN_LIST) for entry in is_open)
    recent = "".join(_card(entry, "", 1) for entry in entries if not entry.is_open)
    body = f"<h2>Open: {len(is_open)}</h2>{cards or '<p class=soft>No incident is open.</p>'}"
    body += f"<h2>Recent</h2>{recent or '<p class=soft>None has closed yet.</p>'}"
    return _document(name, "./", status, troubles, body, '<meta http-equiv="refresh" content="60">')


def incident(name: str, entry: Entry | None, status: str, troubles: Sequence[str]) -> str:
    body = _card(entry, "../", None) if entry else "<p>This incident is unknown, or too old to be kept.</p>"
    return _document(name, "../", status, troubles, body)


def _document(name: str, root: str, status: str, troubles: Sequence[str], body: str, head: str = "") -> str:
    banners = "".join(f'<p class="trouble" role="alert">{escape(text)}</p>' for text in troubles)
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">{head}'
        f'<link rel="icon" href="data:,"><title>Incidents of {escape(name)}</title><style>{STYLE}</style>'
        f'<h1><a href="{root}">Incidents of {escape(name)}</a></h1><p class="soft">{escape(status)} '
        "Times are in UTC. Each plot has the values as a line, over the band that was usual.</p>"
        f"{banners}<main>{body}</main></html>"
    )


def _card(entry: Entry, root: str, most_series: int | None) -> str:
    event, link = entry.event, escape(root + path_of(entry.event["id"]))
    shared = event.get("labels") or {}
    shown, total = entry.series[:most_series], max(event.get("series_total") or 0, len(entry.series))
    start, end = _seconds(event["start"]), _seconds(event["end"]) if event["end"] else math.inf
    times = [point[0] for name in shown for point in entry.plots.get(name, ())] or [start]
    span = min(times), max(*times, _seconds(event["time"]))
    items = "".join(
        f"<li>{_series(name, shared)}{_plot(entry.plots.get(name, []), span, (start, end))}</li>"
        for name in shown
    )
    more = f"and {total - len(shown):,} more series" if total > len(shown) else ""
    return (
        f'<article class="{escape(event["severity"]) if entry.is_open else "closed"}">'
        f'<p class="soft">{_state(event, start, end)}</p>'
        f'<h3><a href="{link}">{escape(event.get("summary") or event["reasons"] or event["kind"])}</a></h3>'
        f'<p>{_chips(shared)}</p><ol>{items}</ol><p class="soft">{more}</p>{_buttons(entry, link)}</article>'
    )


def _state(event: Event, start: float, end: float) -> str:
    if event["event"] != "closed":
        return f"<b>{escape(event['severity'])}</b> since {_clock(start)}"
    lasted = f" for {duration(end - start)}" if start < end < math.inf else ""
    return (
        f"{escape(event['severity'])} from {_clock(start)}{lasted}; {escape(event['resolution'] or 'ended')}"
    )


def _buttons(entry: Entry, link: str) -> str:
    if entry.verdict:
        return f'<p role="status">Marked: {VERDICTS[entry.verdict].lower()}.</p>'
    if not entry.is_open:
        return ""
    buttons = "".join(
        f'<button formaction="{link}/{each}">{words}</button>' for each, words in VERDICTS.items()
    )
    return f'<form method="post">{buttons}</form>'


def _series(name: str, shared: dict[str, str]) -> str:
    labels = labelsets.parse(name) or {labelsets.NAME: name}
    own = {label: value for label, value in labels.items() if label not in shared}
    return f"{escape(labels.get(labelsets.NAME, ''))} {_chips(own)}"


def _chips(labels: dict[str, str]) -> str:
    pairs = (f"{name}={value}" for name, value in labels.items() if name != labelsets.NAME)
    return " ".join(f"<code>{escape(pair)}</code>" for pair in pairs)


def _plot(points: list[list[float]], span: tuple[float, float], during: tuple[float, float]) -> str:
    """Every plot of an incident has the same `span` of time."""
    if not (values := [value for point in points for value in point[1:5] if math.isfinite(value)]):
        return '<p class="soft">It has no recent values.</p>'
    least, most = min(values), max(values)

    def x(time: float) -> float:
        return min(max((time - span[0]) / (span[1] - span[0] or 1), 0), 1) * WIDTH

    def line(run: Sequence[list[float]], figure: int) -> str:
        heights = (
            (most / 2 - each[figure] / 2) / (most / 2 - least / 2) if most > least else 0.5 for each in run
        )
        return " ".join(f"{x(each[0]):.1f},{up * HEIGHT:.1f}" for each, up in zip(run, heights, strict=True))

    def runs(*figures: int) -> list[list[list[float]]]:
        grouped = groupby(points, lambda point: all(math.isfinite(point[each]) for each in figures))
        return [list(run) for has_values, run in grouped if has_values]

    left, right = x(during[0]), x(during[1])
    shapes = f'<rect class="during" x="{left - 2:.1f}" width="{right - left + 4:.1f}" height="{HEIGHT}"/>'
    shapes += "".join(
        f'<polygon class="band" points="{line(run, 4)} {line(run[::-1], 3)}"/>' for run in runs(3, 4)
    )
    for figure, name in ((2, "expected"), (1, "observed")):  # a lone point is drawn by giving it twice
        shapes += "".join(
            f'<polyline class="{name}" points="{line(run + run[-1:], figure)}"/>' for run in runs(figure)
        )
    top, bottom = _ends(most, least)
    return (
        f'<div class="plot"><small class="y"><span>{top}</span><span>{bottom}</span></small>'
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" preserveAspectRatio="none" role="img" '
        f'aria-label="Values from {bottom} to {top}">{shapes}</svg>'
        f'<small class="x"><span>{_clock(span[0])}</span><span>{_clock(span[1])}</span></small></div>'
    )


def _ends(most: float, least: float) -> tuple[str, str]:
    """With enough digits to tell them apart."""
    pairs = [(_short(most, digits), _short(least, digits)) for digits in range(3, 7)]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])


def _short(value: float, digits: int) -> str:
    for size, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.{digits}g}{prefix}"
    return f"{value:.{digits}g}"


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def _clock(seconds: float) -> str:
    return f"{moment(seconds):%d %b %H:%M}"
