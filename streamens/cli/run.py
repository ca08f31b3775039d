"""`streamens run`."""

from pathlib import Path
from typing import Annotated

import typer

from streamens.cli.startup import import_arrow_without_pandas
from streamens.config.loading import load_config

MOST_WORKERS = 256


def run(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A TOML file with a `kafka` table.")],
    workers: Annotated[
        int,
        typer.Option(min=1, max=MOST_WORKERS, metavar="N", help="How many processes share the partitions."),
    ] = 1,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Log the Kafka client's own warnings too.")
    ] = False,
) -> None:
    """Score a Kafka topic until stopped, each record exactly once."""
    import_arrow_without_pandas()
    from streamens.run.kafka.processes import run_daemon

    run_daemon(load_config(config), workers, verbose)
