"""`streamens bootstrap`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from streamens.cli.labels import LabelsFlag, LabelsIdFlag, LabelsTimeFlag, labels_file
from streamens.cli.settings import ConfigFlag, NewPartitionsFlag
from streamens.cli.startup import import_arrow_without_pandas
from streamens.cli.terminal import progress_bar
from streamens.config.loading import load_config
from streamens.errors import ConfigError


def bootstrap(
    config: ConfigFlag,
    history: Annotated[list[str] | None, typer.Argument(metavar="HISTORY", hidden=True)] = None,
    labels: LabelsFlag = None,
    labels_id: LabelsIdFlag = None,
    labels_time: LabelsTimeFlag = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Start from this, such as an export, and no history.")
    ] = None,
    partitions: NewPartitionsFlag = None,
) -> None:
    """Replay history into a new group's state topic, so that `run` starts warm.

    HISTORY is CSV, JSON Lines, Parquet or ARFF. It is split by kafka.key, as the input topic is.
    """
    if bool(history) == bool(checkpoint) or (checkpoint and labels):
        raise ConfigError("give either HISTORY, with any --labels, or --checkpoint")
    import_arrow_without_pandas()
    from streamens.cli.summary import print_summary
    from streamens.evaluation.wording import counted
    from streamens.run.kafka.connection import kafka_settings
    from streamens.run.kafka.labels import with_label_events
    from streamens.run.state.bootstrap import bootstrap as write
    from streamens.run.state.starts import History, Saved

    loaded = with_label_events(load_config(config))
    settings, file = kafka_settings(loaded), labels_file(labels, labels_id, labels_time)
    with progress_bar() as show:
        source = Saved(checkpoint) if checkpoint else History(history or [], file, loaded, show)
        start, backlog = write(loaded, source.start, partitions)
    if start.summary:
        print_summary(start.summary)
    print(
        f"Wrote the models of {counted(len(start.engines), 'partition')} to {settings.topics['state']}. "
        f"The group {settings.group_id} has {counted(backlog, 'offset')} of {settings.input} ahead of it.",
        file=sys.stderr,
    )
