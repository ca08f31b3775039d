"""The alerts as a few kinds: when each struck, and what is unusual about it."""

from string import ascii_uppercase

from streamens.evaluation.report import plots
from streamens.evaluation.report.alerts import AlertKind
from streamens.evaluation.report.markup import Html, Section, legible, lines, note, panel, table, tag
from streamens.evaluation.report.recording import Replayed
from streamens.evaluation.report.stream_axis import StreamAxis
from streamens.evaluation.wording import counted

FEWEST_ALERTS = 5  # fewer are read sooner one by one
MOST_LISTED = 8
LONGEST_REASONS = 200


def section(replayed: Replayed) -> Section | None:
    sample = replayed.recording.alerts
    if sample.alerts < FEWEST_ALERTS:
        return None
    kinds = sample.kinds()
    shown, sampled = kinds[:MOST_LISTED], sum(len(kind.alerts) for kind in kinds)
    scale, about = sample.alerts / sampled, "about " if sampled < sample.alerts else ""
    columns = {
        "kind": list(ascii_uppercase[: len(shown)]),
        "alerts": [f"{about}{len(kind.alerts) * scale:,.0f}" for kind in shown],
        "rows": [_span(kind) for kind in shown],
    }
    if replayed.config.anomaly.truth is not None:
        true = (sum(each["truth"] == 1 for each in kind.alerts) / len(kind.alerts) for kind in shown)
        columns["true"] = [f"{share:.0%}" for share in true]
    columns["what sets it apart"] = [_description(kind) for kind in shown]
    caption = f"{counted(sample.alerts, 'alert')} in {counted(len(kinds), 'kind')}"
    caption += f", judged from an even sample of {sampled:,}." if about else "."
    left = sum(len(kind.alerts) for kind in kinds[MOST_LISTED:]) * scale
    return Section(
        "Kinds of alert",
        [
            panel("When each kind alerted", caption, _over_time(replayed, shown)),
            panel(
                "The kinds",
                "Beside the records that did not alert. A range holds the middle 80%.",
                table(list(columns), zip(*columns.values(), strict=True), [0, len(columns) - 1]),
                note(f"The smaller kinds have {about}{counted(round(left), 'alert')} in all.")
                if left
                else None,
            ),
        ],
    )


def _span(kind: AlertKind) -> str:
    first, last = kind.alerts[0]["row"], kind.alerts[-1]["row"]
    return f"{first:,}" if first == last else f"{first:,} to {last:,}"


def _description(kind: AlertKind) -> Html:
    highest = max(kind.alerts, key=lambda each: each["anomaly_score"] or 0)
    example = f"Highest, row {highest['row']:,}: {legible(highest['reasons'] or '', LONGEST_REASONS)}"
    return tag("div", lines(kind.traits or ["no feature by itself"]), note(example))


def _over_time(replayed: Replayed, kinds: list[AlertKind]) -> Html:
    axes = plots.new_axes(plots.WIDE, 0.6 + 0.26 * len(kinds))
    axis = StreamAxis(replayed)
    positions = [axis.at([each["position"] for each in kind.alerts]) for kind in kinds]
    axes.eventplot(
        positions, lineoffsets=range(len(kinds)), linelengths=0.7, colors=plots.RED, linewidths=1.2
    )
    axes.set_yticks(range(len(kinds)), list(ascii_uppercase[: len(kinds)]), color=plots.INK)
    axes.set_ylim(len(kinds) - 0.4, -0.6)
    axis.label(axes)
    return plots.picture(axes, "The alerts of each kind along the stream")
