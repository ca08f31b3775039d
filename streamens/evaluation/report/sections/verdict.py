"""The top of a replay's report: what happened, in a few sentences and figures."""

from collections.abc import Iterator

from streamens.errors import first_few
from streamens.evaluation import money_wording
from streamens.evaluation.positive import before_first_label, chance
from streamens.evaluation.report.markup import Content, legible, note, tag, tiles, warnings
from streamens.evaluation.report.recording import Replayed
from streamens.evaluation.summary import (
    AnomalyFigures,
    IncidentFigures,
    PredictionFigures,
    RegressionFigures,
    Summary,
)
from streamens.evaluation.wording import (
    amount,
    counted,
    decimal,
    money,
    percent,
    r_squared,
    time_to_detect,
)

MOST_WARNINGS = 20


def opening(replayed: Replayed) -> list[Content]:
    summary, config = replayed.summary, replayed.config
    sentences: list[str] = []
    if summary.broken_fields:
        sentences.append(f"Broken input: {first_few([*map(legible, summary.broken_fields)], 5)}.")
    if summary.incidents and summary.anomaly and summary.anomaly.scored:
        sentences += _on_incidents(summary.incidents)
    if sums := money_wording.judged(summary):
        sentences.append(f"{money_wording.headline(sums)}.")
    elif (prediction := summary.prediction) and prediction.judged:
        sentences += _on_positive(prediction) or _on_prediction(prediction)
    if summary.regression:
        sentences += _on_regression(summary.regression)
    if summary.drifts:
        sentences.append(
            f"Drift was noticed {'once' if summary.drifts == 1 else f'{summary.drifts:,} times'}."
        )
    if summary.anomaly and summary.anomaly.scored and not summary.incidents:
        sentences.append(_on_anomalies(summary.anomaly))
    setting = f"{counted(summary.records, 'record')}."
    if summary.prediction or summary.regression:
        setting += f" The method is {config.predict.method}. {' '.join(summary.assumptions)}"
    if apart := before_first_label(summary):
        setting += f" {apart}"
    if summary.failure:
        return [tag("p", summary.failure, class_="verdict"), note(setting), warnings(summary.warnings)]
    return [
        tag("p", " ".join(sentences) or "No record was judged or scored.", class_="verdict"),
        tag("p", " ".join(money_wording.remarks(sums))) if sums else None,
        note(setting),
        tiles(_figures(summary)),
        warnings([*_caveats(replayed), *summary.warnings][:MOST_WARNINGS]),
    ]


def _on_incidents(figures: IncidentFigures) -> Iterator[str]:
    if not figures.opened:
        yield "No incident opened."
    elif figures.still_open:
        verb = "is" if figures.still_open == 1 else "are"
        yield f"{counted(figures.opened, 'incident')} opened, and {figures.still_open:,} {verb} still open."
    else:
        yield f"{counted(figures.opened, 'incident')} opened and closed."
    if figures.true_incidents:
        yield (
            f"That found {figures.found:,} of {counted(figures.true_incidents, 'true incident')}, "
            f"with {counted(figures.false_pages or 0, 'false page')}."
        )


def _on_positive(figures: PredictionFigures) -> list[str]:
    """Nothing, unless there are positives and others to rank."""
    if not (positive := figures.positive) or positive.roc_auc is None:
        return []
    ranking = (
        f"Average precision for “{legible(positive.name)}” was {decimal(positive.average_precision)}, "
        f"against {decimal(chance(figures))} by chance."
    )
    if positive.precision is None:
        return [ranking, "No record was predicted to be one."]
    return [
        ranking,
        f"Predictions found {positive.recall:.0%} of them, at {positive.precision:.0%} precision.",
    ]


def _on_prediction(figures: PredictionFigures) -> Iterator[str]:
    accuracy = figures.accuracy or 0
    right = f"Predictions were right {percent(accuracy)} of the time"
    if len(figures.classes) == 1:
        yield f"{right}, but every label was “{legible(figures.classes[0].name)}”, so that shows nothing."
        return
    baseline, rule = max(
        (figures.majority_accuracy or 0, "guessing the commonest class"),
        (figures.no_change_accuracy or 0, "repeating the last label"),
    )
    gap = round(100 * (accuracy - baseline), 2)
    standing = f"{abs(gap):.2f} points {'better' if gap > 0 else 'worse'} than" if gap else "no better than"
    yield f"{right}, {standing} {rule}."


def _on_regression(figures: RegressionFigures) -> Iterator[str]:
    if figures.mae is None:
        return
    baseline, rule = min(
        (figures.mean_baseline.mae or 0, "guessing the mean"),
        (figures.last_value_baseline.mae or 0, "repeating the last value"),
    )
    yield f"Predictions were off by {amount(figures.mae)} on average, against {amount(baseline)} for {rule}."
    if figures.coverage is not None:
        yield f"The 90% intervals held {figures.coverage:.1%} of the labels."


def _on_anomalies(figures: AnomalyFigures) -> str:
    alerts = (
        f"{counted(figures.alerts, 'record')} raised an alert"
        if figures.alerts
        else "No record raised an alert"
    )
    if not figures.anomalies:
        return f"{alerts}."
    truth = counted(figures.anomalies, "true anomaly", "true anomalies")
    if figures.precision is None:
        return f"{alerts}, though the stream had {truth}."
    return f"{alerts}, catching {figures.recall:.0%} of {truth} at {figures.precision:.0%} precision."


def _figures(summary: Summary) -> Iterator[tuple[str, str]]:
    if incidents := summary.incidents:
        yield "incidents", f"{incidents.opened:,}"
        if incidents.true_incidents is not None:
            yield "true ones found", f"{incidents.found:,} of {incidents.true_incidents:,}"
            yield "false pages", f"{incidents.false_pages:,}"
            yield "median time to detect", time_to_detect(incidents)
    if sums := money_wording.judged(summary):
        yield "caught", money_wording.size(sums, sums.caught)
        yield "missed", money_wording.size(sums, sums.missed)
        if sums.decided:
            yield "wrongly blocked", money_wording.size(sums, sums.wrongly_blocked)
            yield "saved", money(sums.saved)
    prediction = summary.prediction
    positive = (
        prediction.positive if prediction and prediction.positive and prediction.positive.records else None
    )
    if positive:
        yield "average precision", decimal(positive.average_precision)
        yield "ROC AUC", decimal(positive.roc_auc)
    if prediction and prediction.judged and not sums:
        yield "accuracy", percent(prediction.accuracy)
        yield "majority baseline", percent(prediction.majority_accuracy)
        if not positive:
            yield "no-change baseline", percent(prediction.no_change_accuracy)
        yield "balanced accuracy", percent(prediction.balanced_accuracy)
        yield "log loss", decimal(prediction.log_loss)
    if (regression := summary.regression) and regression.mae is not None:
        yield "MAE", amount(regression.mae)
        yield "mean baseline", amount(regression.mean_baseline.mae)
        yield "last-value baseline", amount(regression.last_value_baseline.mae)
        yield "RMSE", amount(regression.rmse)
        yield "R²", r_squared(regression.r2)
    if (anomaly := summary.anomaly) and anomaly.scored:
        yield "alert rate", percent(anomaly.alert_rate)
        if anomaly.anomalies:
            whose = "anomaly " if positive else ""
            yield f"{whose}average precision", decimal(anomaly.average_precision)
            yield f"{whose}ROC AUC", decimal(anomaly.roc_auc)
        if not (prediction or regression or (incidents and anomaly.anomalies)):
            yield "alerts", f"{anomaly.alerts:,}"
            yield "records scored", f"{anomaly.scored:,}"


def _caveats(replayed: Replayed) -> Iterator[str]:
    summary, start = replayed.summary, replayed.recording.start
    if not summary.complete:
        yield "The replay was stopped before the end of the stream."
    if start or (start is None and summary.records):
        yield (
            f"The replay went on from a checkpoint at record {start or summary.records:,}. The figures cover "
            "the whole stream; the plots over time, the confusion matrix, the calibration and the lists of "
            "examples, alerts and incidents cover only what followed."
        )
    for first in summary.rejections[:1]:
        yield f"{counted(summary.rejected, 'row')} rejected. The first: {first.place}: {first.cause}"
