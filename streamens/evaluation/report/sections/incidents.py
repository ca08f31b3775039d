"""The incidents: a table of the worst, and a plot for each key that had one."""

import math

from streamens.alerting.budget import WEEK
from streamens.alerting.symptoms import QUIET_STEPS
from streamens.evaluation.report.incident_log import MOST_PLOTS, Incident
from streamens.evaluation.report.incident_plot import MOST_SHADED, incident_plot, ranked_plot
from streamens.evaluation.report.markup import Html, Section, legible, note, panel, rest, table, tag, tiles
from streamens.evaluation.report.recording import Replayed
from streamens.evaluation.times import clock_time, duration
from streamens.evaluation.wording import counted
from streamens.outcome import Member

MOST_LISTED = 25
MOST_WEAKER = 10
MOST_RANKED = 6
LONGEST_REASONS = 200
LONGEST_NAME = 100
SHORTEST_RATE = 3600.0  # seconds


def section(replayed: Replayed) -> Section | None:
    recorded = replayed.recording.incidents
    incidents = recorded.log.worst_first()
    if not (incidents or recorded.notices):
        return None
    plotted = recorded.log.plotted(recorded.traces.series)
    left = len({each.key for each in incidents} - {each.key for each in plotted})
    return Section(
        "Incidents",
        [
            _rate(replayed),
            _table(replayed, incidents[:MOST_LISTED]) if incidents else None,
            *(_ranked(replayed, each) or _plot(replayed, each, incidents) for each in plotted),
            note(f"Only the {MOST_PLOTS} keys with the worst incidents are plotted.") if left else None,
            _budgets(replayed),
            _weaker(replayed),
        ],
    )


def _weeks(replayed: Replayed) -> float | None:
    """That the replay covers; None if that is too short to give a rate."""
    recorded = replayed.recording.incidents
    seconds = (recorded.now or math.nan) - recorded.first
    return seconds / WEEK if seconds >= SHORTEST_RATE else None


def _rate(replayed: Replayed) -> Html | None:
    if not (weeks := _weeks(replayed)):
        return None
    pages = replayed.recording.incidents.pages
    return tiles(
        [
            ("pages a week", f"{pages / weeks:,.1f}"),
            ("false pages allowed a week", f"{replayed.config.incidents.false_pages:g}"),
            ("weaker findings", f"{replayed.recording.incidents.notices:,}"),
        ]
    )


def _budgets(replayed: Replayed) -> Html | None:
    recorded, config = replayed.recording.incidents, replayed.config
    if not (weeks := _weeks(replayed)):
        return None
    series = recorded.traces.keys * max(len(recorded.traces.series) - 1, 1)
    rows = [
        (
            f"{budget:g}" + " (this replay)" * (budget == config.incidents.false_pages),
            f"{pages:,}",
            f"{pages / weeks:,.1f}",
        )
        for budget, pages in recorded.findings.pages(config, recorded.first, series).items()
    ]
    caption = (
        "Estimated from this replay's findings, real faults included. Set the budget with --false-pages."
    )
    return panel("Other budgets", caption, table(["false pages a week", "pages", "pages a week"], rows))


def _weaker(replayed: Replayed) -> Html | None:
    recorded = replayed.recording.incidents
    events = sorted((each.event for each in recorded.weaker.worst_first()), key=lambda each: -each.strength)
    rows = [
        (
            _unbroken("" if each.start is None else clock_time(each.start)),
            legible(each.summary, LONGEST_REASONS),
        )
        for each in events[:MOST_WEAKER]
    ]
    listed = (
        table(["start (UTC)", "what happened"], rows, (0, 1)),
        rest(len(rows), recorded.notices, "findings"),
    )
    return panel("Weaker findings", "These paged nobody. Strongest first.", *listed) if rows else None


def _ranked(replayed: Replayed, incident: Incident) -> Html | None:
    """For an incident of several series."""
    recorded, event = replayed.recording.incidents, incident.event
    drawn = [
        (
            legible(f"{place}. {_series_name(each)}", LONGEST_NAME),
            points,
            recorded.traces.series.index(each.field),
        )
        for place, each in enumerate(event.series[:MOST_RANKED], 1)
        if each.field in recorded.traces.series and (points := recorded.traces.of(each.key)) is not None
    ]
    if len(drawn) < 2 or recorded.now is None:
        return None
    plot = ranked_plot(drawn, incident, recorded.now)
    title = legible(event.summary, LONGEST_REASONS)
    return panel(title, "Likeliest cause first.", plot, rest(len(drawn), event.series_total, "series"))


def _series_name(member: Member) -> str:
    return ", ".join(
        [member.field or "anomaly score", *(f"{name}={value}" for name, value in member.labels.items())]
    )


def _table(replayed: Replayed, incidents: list[Incident]) -> Html:
    config, events = replayed.config, [each.event for each in incidents]
    columns: dict[str, list[str]] = {}
    if config.anomaly.per is not None:
        columns["key"] = [tag("div", _key(each), class_="key") for each in incidents]
    columns["kind"] = [_unbroken(each.kind) for each in events]
    columns["severity"] = [tag("span", each.severity, class_=f"unbroken {each.severity}") for each in events]
    if config.time is None:
        columns["open at rows"] = [_unbroken(_rows(each)) for each in incidents]
    else:
        columns["start (UTC)"] = [
            _unbroken("" if each.start is None else clock_time(each.start)) for each in events
        ]
        columns["lasted"] = [_unbroken(_length(each)) for each in incidents]
    columns["outcome"] = [_unbroken(each.resolution or "still open") for each in events]
    columns["at its peak"] = [
        legible(each.summary if each.series_total > 1 else each.reasons, LONGEST_REASONS) for each in events
    ]
    caption = "Worst first: the critical ones, then keys that fell silent, then by peak score."
    if config.time is None:
        caption += f" One stays open for {QUIET_STEPS} records after its last sign."
    if any(each.resolution == "accepted" for each in events):
        caption += " An accepted one had not ended, but had become the new normal."
    opened = replayed.summary.incidents.opened if replayed.summary.incidents else 0
    return panel(
        f"The worst {len(incidents)} of {opened:,}"
        if opened > len(incidents)
        else counted(opened, "incident"),
        caption,
        table(list(columns), zip(*columns.values(), strict=True), range(len(columns))),
        note("--incidents FILE lists them all.") if opened > len(incidents) else None,
    )


def _key(incident: Incident) -> str:
    return "(none)" if incident.key is None else legible(incident.key, LONGEST_NAME)


def _unbroken(text: str) -> Html:
    return tag("span", text, class_="unbroken")


def _rows(incident: Incident) -> str:
    if incident.opened is None:
        return ""
    return f"from {incident.opened:,}" if incident.is_open else f"{incident.opened:,} to {incident.last:,}"


def _length(incident: Incident) -> str:
    start, end = incident.event.start, incident.event.end
    if start is None or end is None:
        return ""
    return duration(end - start) if end > start else "an instant"


def _plot(replayed: Replayed, worst: Incident, incidents: list[Incident]) -> Html:
    recorded = replayed.recording.incidents
    series, per = recorded.traces.series, replayed.config.anomaly.per
    field = worst.shown_in(series)
    name = field or "anomaly score"
    whose = f"{legible(per)}={_key(worst)}" if isinstance(per, str) else _key(worst)
    title = legible(name) if per is None and worst.key is None else f"{legible(name)}, {whose}"
    if (points := recorded.traces.of(worst.key)) is None:
        return panel(title, "There is no plot, as the report holds none of this key's records.")
    own = [each for each in incidents if each.key == worst.key]
    own = [each for each in own if each.shown_in(series) == field or each.event.kind == "absent"]
    own.sort(key=lambda each: each is not worst)
    caption = legible(worst.event.reasons, LONGEST_REASONS)
    caption = f"{counted(len(own), 'incident')}. The worst: {caption}" if len(own) > 1 else caption
    plot = incident_plot(points, series.index(field), name, own, recorded.now)
    return panel(title, caption, plot, rest(MOST_SHADED, len(own), "incidents"))
