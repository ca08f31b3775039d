"""Inside the model: whom it listened to, how much they differ, and which features matter."""

from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from streamens.evaluation.diversity import Decomposition, disagreement, error_correlation
from streamens.evaluation.report import plots
from streamens.evaluation.report.markup import Html, Section, bar, legible, panel, rest, side_by_side, table
from streamens.evaluation.report.recording import Replayed
from streamens.evaluation.report.weights import weights_over_time
from streamens.evaluation.wording import amount, counted
from streamens.outcome import Insight

MOST_FEATURES = 16
MOST_MEMBERS = 20


def section(replayed: Replayed) -> Section | None:
    experts = "How much each expert's opinion counted."
    members = "The window's members by age: 0 is the newest."
    parts = [
        weights_over_time(replayed, attrgetter("expert_weights"), "Expert weights", experts),
        weights_over_time(replayed, attrgetter("member_weights"), "Member weights", members),
    ]
    if insight := replayed.insight:
        differences = _errors if replayed.config.predict.is_regression else _diversity
        parts += [differences(insight), _importance(insight)]
    return Section("Inside the ensemble", parts) if any(parts) else None


def _diversity(insight: Insight) -> Html | None:
    names, guesses = insight.members[:MOST_MEMBERS], insight.guesses[:, :MOST_MEMBERS]
    if len(names) < 2 or not len(guesses):
        return None
    which = f" among the first {len(names)}" if len(names) < len(insight.members) else ""
    basis = f"over the last {counted(len(guesses), 'labelled record')}{which}"
    return side_by_side(
        _pairs(
            "Disagreement", f"How often two give different classes, {basis}.", names, disagreement(guesses)
        ),
        _pairs(
            "Error correlation",
            "Near 1, two err on the same records, and add little to each other.",
            names,
            error_correlation(guesses, insight.truth),
        ),
    )


def _errors(insight: Insight) -> Html | None:
    names, guesses = insight.members[:MOST_MEMBERS], insight.guesses[:, :MOST_MEMBERS]
    if len(names) < 2 or not len(guesses):
        return None
    parts, errors = Decomposition.of(guesses, insight.truth), guesses - insight.truth[:, None]
    figures = np.abs(errors).mean(axis=0), errors.mean(axis=0), parts.between.diagonal()
    rows = [[legible(name), *map(amount, own)] for name, *own in zip(names, *figures, strict=True)]
    caption = (
        f"Over the last {counted(len(guesses), 'labelled record')}. The plain mean of these {len(names)} has "
        f"a squared error of {amount(parts.squared_error)}: a bias of {amount(parts.bias)} squared, "
        f"1/{len(names)} of their variance of {amount(parts.variance)}, and the rest from their covariance."
    )
    return side_by_side(
        panel("Each member's error", caption, table(["member", "MAE", "bias", "variance"], rows)),
        _pairs("Covariance", "Errors that two members share do not average out.", names, parts.between),
    )


def _pairs(title: str, caption: str, names: list[str], values: NDArray[np.float64]) -> Html | None:
    values = np.where(np.eye(len(names), dtype=np.bool_), np.nan, values)
    between = values[~np.isnan(values)]
    if not between.any():
        return panel(title, "None: the members all gave the same answers, or made no mistakes.")
    axes = plots.new_axes(plots.HALF, 4.2)
    plots.heat_map(axes, values, names)
    short = [legible(name, 24) for name in names]
    axes.set_xticks(
        range(len(names)), short, rotation=50, ha="right", rotation_mode="anchor", color=plots.INK
    )
    axes.tick_params(length=0, labelsize=8.5)
    return panel(
        f"{title}: {between.mean():.3g} on average", caption, plots.picture(axes, f"{title} of each pair")
    )


def _importance(insight: Insight) -> Html | None:
    ranked = sorted(insight.importance.items(), key=lambda item: -item[1])
    if not ranked or not ranked[0][1]:
        return None
    rows = [
        [legible(name), bar(share / ranked[0][1], f"{share:.1%}")] for name, share in ranked[:MOST_FEATURES]
    ]
    half = (len(rows) + 1) // 2
    columns = side_by_side(
        *(table(["feature", "share"], part) for part in (rows[:half], rows[half:]) if part)
    )
    caption = "Each feature's share of the gain, in trees grown on the latest labelled records."
    return panel("Feature importance", caption, columns, rest(len(rows), len(ranked), "features"))
