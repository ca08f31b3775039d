"""`streamens rules`."""

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from streamens.cli.labels import (
    FinalAfterFlag,
    LabelsFlag,
    LabelsIdFlag,
    LabelsTimeFlag,
    labels_file,
    with_default_label,
)
from streamens.cli.settings import ANOMALIES, CLUSTERS, FLAGS, PREDICTION, Settings, Sources, takes_settings
from streamens.cli.startup import import_arrow_without_pandas
from streamens.cli.terminal import as_toml, printable, progress_bar
from streamens.errors import ConfigError, InputError, first_few

if TYPE_CHECKING:
    from streamens.run.rules.description import Description, Figures
    from streamens.run.rules.examples import Reading

MOST_NAMED = 8  # fields, in a comment
_OF_MODELS = [name for name, flag in FLAGS.items() if flag.group == PREDICTION and name != "--seed"]

MaxRulesFlag = Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Find at most so many.")]
LimitFlag = Annotated[int | None, typer.Option(min=1, metavar="N", help="Read only this many rows.")]


@takes_settings(
    omit=[*_OF_MODELS, ANOMALIES, CLUSTERS, "--task", "--anomaly-truth", "--no-anomaly", "--keep"]
)
def rules(
    sources: Sources,
    settings: Settings,
    max_rules: MaxRulesFlag = 5,
    limit: LimitFlag = None,
    labels: LabelsFlag = None,
    labels_id: LabelsIdFlag = None,
    labels_time: LabelsTimeFlag = None,
    final_after: FinalAfterFlag = None,
) -> None:
    """Print the few rules that best describe a class, to paste into a configuration.

    They are found on the first two thirds of the records, and measured on the rest.
    A SOURCE is CSV, JSON Lines, Parquet, ARFF or Avro; -; river:NAME; or kafka:CONFIG.
    """
    import_arrow_without_pandas()
    file = labels_file(labels, labels_id, labels_time)
    config = with_default_label(settings.for_sources(sources), file).load(
        labels={"final_after": final_after} if final_after else {}
    )
    if config.predict.is_regression:
        raise ConfigError("rules describe a class, and predict.task is regression")
    if config.predict.positive is None:
        raise ConfigError("name the class to describe with --positive, and its field with --label")

    from streamens.run.replay.session import Plan
    from streamens.run.rules.description import describe
    from streamens.run.rules.examples import read_examples

    with progress_bar() as show:
        reading = read_examples(Plan(sources, {}, file, limit), config, show)
    summary, log = reading.summary, logging.getLogger("streamens")
    if summary.rejected:
        first = f"The first: {summary.rejections[0].place}: {summary.rejections[0].cause}"
        if not summary.records:
            raise InputError(f"every row was rejected. {first}")
        log.warning("Rows rejected: %s. %s", f"{summary.rejected:,}", first)
    description = describe(reading, max_rules)
    for warning in summary.warnings:
        log.warning("%s", warning)
    print(*_heading(reading, description), *_tables(description), sep="\n", flush=True)


def _heading(reading: "Reading", description: "Description") -> Iterator[str]:
    def share(part: "Figures") -> str:
        return f"{part.positives:,} of them positive ({part.positives / part.support:.2%})"

    earlier, later, row = description.earlier, description.later, description.first_later_row
    yield _comment(f"Rules for the class {reading.config.predict.positive!r} of {reading.config.label!r}.")
    if reading.left_out:
        yield f"# The first {reading.left_out:,} records are left out, to bound memory."
    yield f"# Found on {earlier.support:,} records, {share(earlier)}."
    yield f"# Measured on {later.support:,} later records from row {row:,}, {share(later)}."
    if description.unread:
        names = first_few([*map(repr, description.unread)], MOST_NAMED)
        yield _comment(f"Times and ids are not searched: {names}.")


def _tables(description: "Description") -> Iterator[str]:
    def figures(own: "Figures") -> str:
        if not own.support:
            return "support 0"
        precision, recall = own.positives / own.support, own.positives / description.later.positives
        return f"support {own.support:,}, precision {precision:.1%}, recall {recall:.1%}"

    confirmed = [rule for rule in description.found if rule.is_confirmed]
    for rule in description.found:
        table = [f"[rules.{rule.name}]", f"when = {as_toml(rule.when)}"]
        if rule in description.configured:
            continue
        if rule.is_confirmed:
            yield from ("", f"# {figures(rule.figures)}", *table)
        else:
            yield from ("", f"# {figures(rule.figures)}: not confirmed by the later records")
            yield from map(_comment, table)
    if not confirmed:
        yield from ("", "# No rule was found that is clearly better than chance.")
    if description.configured:
        yield from ("", "# Already in the configuration:")
    for rule in description.configured:
        again = " (found again)" if rule in confirmed else ""
        yield _comment(f"  {rule.name}{again}: {figures(rule.figures)}")
    if len(confirmed) > 1:
        names = ", ".join(rule.name for rule in confirmed)
        yield from ("", _comment(f"Any of {names}: {figures(description.together)}"))


def _comment(text: str) -> str:
    return f"# {printable(text)}"
