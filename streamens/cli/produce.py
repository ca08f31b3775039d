"""`streamens produce`."""

import sys
from typing import Annotated

import typer

from streamens.cli.settings import ANOMALIES, CLUSTERS, FIELDS, PREDICTION, Settings, Sources, takes_settings
from streamens.cli.startup import import_arrow_without_pandas
from streamens.cli.terminal import stop_on_signal


@takes_settings(omit=[PREDICTION, ANOMALIES, CLUSTERS, FIELDS, "--label", "--task", "--no-anomaly", "--seed"])
def produce(
    sources: Sources,
    settings: Settings,
    key: Annotated[
        str | None, typer.Option(metavar="COL", help="The field to key messages by. By default, the id.")
    ] = None,
    partitions: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, metavar="N", help="For a topic that must be created. By default, 1."),
    ] = None,
    rate: Annotated[int | None, typer.Option(min=1, metavar="N", help="The most messages a second.")] = None,
) -> None:
    """Send a file to the input topic that --config names, one JSON message a row.

    A SOURCE is CSV, JSON Lines, Parquet or ARFF; - for stdin; or river:NAME.
    """
    import_arrow_without_pandas()
    from streamens.runtime.daemon.connection import kafka_settings
    from streamens.runtime.produce import produce as send
    from streamens.runtime.source import open_source

    config = settings.load()
    topic = kafka_settings(config).input
    source, config = open_source(sources, config)
    with stop_on_signal() as stopped:
        sent = send(source, config, key or config.id, partitions, rate, stopped)
    rejected = f"; {sent.rejected:,} rows could not be read" if sent.rejected else ""
    print(f"Sent {sent.messages:,} messages to {topic}{rejected}.", file=sys.stderr)
    if stopped():
        raise typer.Exit(1)
