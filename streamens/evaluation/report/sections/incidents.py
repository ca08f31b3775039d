"""The incidents: a table of the worst, and a plot for each key that had one."""

from streamens.alerting.symptoms import QUIET_STEPS
from streamens.evaluation.report.incident_log import MOST_PLOTS, Incident
from streamens.evaluation.report.incident_plot import MOST_SHADED, incident_plot
from streamens.evaluation.report.markup import Html, Section, legible, note, panel, rest, table, tag
from streamens.evaluation.report.recording import Replayed
from streamens.evaluation.times import clock_time, duration
from streamens.evaluation.wording import counted

MOST_LISTED = 25
LONGEST_REASONS = 200


def section(replayed: Replayed) -> Section | None:
    log = replayed.recording.incidents.log
    if not (incidents := log.worst_first()):
        return None
    plotted = log.plotted(replayed.recording.incidents.traces.series)
    left = len({each.key for each in incidents} - {each.key for each in plotted})
    return Section(
        "Incidents",
        [
            _table(replayed, incidents[:MOST_LISTED]),
            *(_plot(replayed, each, incidents) for each in plotted),
            note(f"Only the {MOST_PLOTS} keys with the worst incidents are plotted.") if left else None,
        ],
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
    columns["at its peak"] = [legible(each.event.reasons, LONGEST_REASONS) for each in incidents]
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
    return "(none)" if incident.key is None else legible(incident.key)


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
    title = legible(name) if per is None else f"{legible(name)}, {legible(per)}={_key(worst)}"
    if (points := recorded.traces.of(worst.key)) is None:
        return panel(title, "There is no plot, as the report holds none of this key's records.")
    own = [each for each in incidents if each.key == worst.key]
    own = [each for each in own if each.shown_in(series) == field or each.event.kind == "absent"]
    own.sort(key=lambda each: each is not worst)
    caption = legible(worst.event.reasons, LONGEST_REASONS)
    caption = f"{counted(len(own), 'incident')}. The worst: {caption}" if len(own) > 1 else caption
    plot = incident_plot(points, series.index(field), name, own, recorded.now)
    return panel(title, caption, plot, rest(MOST_SHADED, len(own), "incidents"))
