"""`streamens produce`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from streamens.cli.labels import LabelsIdFlag, LabelsTimeFlag
from streamens.cli.settings import ANOMALIES, CLUSTERS, FIELDS, PREDICTION, Settings, takes_settings
from streamens.cli.startup import import_arrow_without_pandas
from streamens.cli.terminal import stop_on_signal
from streamens.config.prometheus import PROMETHEUS_PREFIX, SERIES
from streamens.errors import ConfigError


@takes_settings(omit=[PREDICTION, ANOMALIES, CLUSTERS, FIELDS, "--label", "--task", "--no-anomaly", "--seed"])
def produce(
    settings: Settings,
    sources: Annotated[list[str] | None, typer.Argument(metavar="SOURCE", hidden=True)] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="Send this file to the labels topic, after any SOURCE.")
    ] = None,
    labels_id: LabelsIdFlag = None,
    labels_time: LabelsTimeFlag = None,
    key: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The field to key messages by. By default, kafka.key or the id."),
    ] = None,
    partitions: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, metavar="N", help="For a topic that must be created. By default, 1."),
    ] = None,
    follow: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Go on sending from prometheus:URL, and keep the place in DIR."),
    ] = None,
    rate: Annotated[int | None, typer.Option(min=1, metavar="N", help="The most messages a second.")] = None,
) -> None:
    """Send a file to the input topic that --config names, one JSON message a row.

    A SOURCE is CSV, JSON Lines, Parquet or ARFF; - for stdin; river:NAME; or prometheus:URL.
    """
    if not sources and labels is None:
        raise ConfigError("name a SOURCE to send, or a file of --labels")
    if follow is not None and (
        labels is not None or not sources or not sources[0].startswith(PROMETHEUS_PREFIX)
    ):
        raise ConfigError("--follow is for one prometheus:URL, with no --labels")
    import_arrow_without_pandas()
    from streamens.run.inputs import open_source
    from streamens.run.kafka import produce as sending
    from streamens.run.kafka.connection import kafka_settings
    from streamens.run.kafka.produce_progress import Progress
    from streamens.run.produce import feed
    from streamens.run.sources.label_columns import LabelsFile
    from streamens.run.sources.labels_file import OnlyLabels, WithLabels

    config = (settings.for_sources(sources) if sources and settings.path else settings).load()
    kafka = kafka_settings(config)
    key, sends = key or kafka.key or config.id or (SERIES if config.prometheus else None), []
    if sources:
        source, config = open_source(sources, config)
        sends.append((sending.produce, source, kafka.input))
    if labels is not None:
        source, _ = open_source([labels], config)
        is_ready = {config.id, key, config.label or config.id} <= {*(source.fields or ()), None}
        if sources and "-" not in (*sources, labels) and source.fields and config.time and not is_ready:
            records, _ = open_source(sources, config)  # again, to give each label its record's key
            file = LabelsFile(labels, labels_id, labels_time)
            source = OnlyLabels(WithLabels(records, file, config, sources, None if key == config.id else key))
        sending.check_labels(source, config, key)
        sends.append((sending.produce_labels, source, kafka.topics["labels"]))
    progress = Progress(kafka, [*(sources or ()), labels or "", str(follow or "")])
    if follow is not None:
        with stop_on_signal() as stopped:
            count = feed(
                config,
                follow,
                lambda reading: sending.produce(reading, config, key, partitions, rate, progress, stopped),
                progress,
                stopped,
            )
        print(f"Sent {count:,} messages to {kafka.input}.", file=sys.stderr)
        return
    for send, source, topic in sends:
        with stop_on_signal() as stopped:
            sent = send(source, config, key, partitions, rate, progress, stopped)
        rejected = f"; {sent.rejected:,} rows could not be read" if sent.rejected else ""
        already = f"; an unfinished run had sent {sent.already:,} more" if sent.already else ""
        print(f"Sent {sent.messages:,} messages to {topic}{already}{rejected}.", file=sys.stderr)
        if stopped():
            raise typer.Exit(1)
    progress.finish()
