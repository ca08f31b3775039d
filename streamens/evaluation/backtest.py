"""What a backtest assumed about its labels, and when its figures mean nothing."""

from collections.abc import Iterator, Sequence

from streamens.config.schema import Config
from streamens.errors import suggest
from streamens.evaluation.summary import Summary
from streamens.evaluation.times import duration
from streamens.evaluation.wording import counted, teaching
from streamens.outcome import Silence


def assumptions(config: Config, summary: Summary, silence: Silence | None) -> Iterator[str]:
    labels, figures = config.labels, summary.prediction or summary.regression
    if figures is None:
        return
    if labels.delay or labels.fraction < 1 or labels.ask_rate is not None:
        yield teaching(labels.delay, labels.fraction, labels.ask_rate)
    elif config.event is not None:
        yield "Each label is learnt when it comes."
    if not labels.delay and config.event is None:
        yield "Each label is known at once, before the next record. If real ones take longer, give --delay."
    if summary.money and summary.money.simulated:
        yield "A blocked record's label is judged, but not learnt."
    if labels.truth is not None:
        yield f"Predictions are judged against {labels.truth!r}, which is never learnt."
    if silence:
        ripe, mature = (_age(age, config) for age in (silence.ripe, silence.mature))
        yield f"A record with no label counts as negative. It is learnt so once it is {ripe} old."
        if labels.truth is None:
            yield (
                f"Records are judged once they are {mature} old, when {_how_sure(config)}. "
                f"Too young to judge: {counted(silence.young, 'record')}."
            )
    elif (unjudged := summary.records - figures.judged - getattr(figures, "left_out", 0)) > 0:
        yield f"Not judged, for want of a label: {counted(unjudged, 'record')}."


def _age(age: float, config: Config) -> str:
    return counted(round(age), "record") if config.time is None else duration(age)


def _how_sure(config: Config) -> str:
    return "silence is final" if config.labels.final_after else "about nine reports in ten have come"


def failure(config: Config, summary: Summary, classes: Sequence[str], has_positive: bool) -> str | None:
    """Why the run taught the models nothing of use. A run that was not meant to learn cannot fail so."""
    predict, outcomes, label = config.predict, summary.label_outcomes, config.label
    is_taught = label is not None and config.labels.fraction > 0
    if not (is_taught and summary.records and summary.complete) or predict.warm_start or predict.predictions:
        return None
    if classes and predict.positive is not None and not has_positive:
        return f"No label was {predict.positive!r}, the positive class. {suggest(predict.positive, classes)}"
    if not (outcomes.get("learnt") or outcomes.get("carried")):
        return f"No label in {label!r} was learnt. {_why_unlearnt(config, summary, bool(classes))}"
    if len(classes) == 1 and predict.positive is None:
        return (
            f"Every label was {classes[0]!r}, so there was nothing to tell apart. If only that class is "
            f"reported, give --positive {classes[0]}, and a record with no label will count as negative."
        )
    return None


def _why_unlearnt(config: Config, summary: Summary, has_classes: bool) -> str:
    if summary.label_outcomes.get("unmatched", 0) > summary.label_outcomes.get("early", 0):
        return "The labels' ids match no record's."
    if not (has_classes or (summary.regression and summary.regression.judged)):
        return "No record had one."
    if config.labels.delay:
        return "The stream ended too soon for the delay (--delay)."
    return "Too few came, or too late. Replay a longer stretch of the stream."
