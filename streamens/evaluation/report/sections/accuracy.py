"""Accuracy over time against the baselines, and each drift."""

from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Section, panel
from streamens.evaluation.report.recording import JUDGED, MAJORITY, NO_CHANGE, RIGHT, Replayed
from streamens.evaluation.report.rolling import Rolling


def section(replayed: Replayed) -> Section | None:
    guesses = replayed.recording.guesses
    if not guesses.totals.any():
        return None
    rolling, axes = Rolling(replayed, guesses, JUDGED), plots.new_axes(plots.WIDE, 3.2)
    rolling.against_baselines(axes, RIGHT, {MAJORITY: "majority baseline", NO_CHANGE: "no-change baseline"})
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, -0.01), min(high, 1 + (1 - low) / 50))
    plots.in_percent(axes.yaxis)
    picture = plots.picture(axes, "Rolling accuracy of the method and of two baselines, with drift marked")
    return Section("Accuracy", [panel("Rolling accuracy", rolling.caption, picture), rolling.drift_table()])
