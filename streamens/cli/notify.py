"""`streamens notify`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from streamens.cli.startup import import_arrow_without_pandas
from streamens.config.loading import load_config


def notify(
    config: Annotated[
        Path, typer.Argument(metavar="CONFIG", help="The TOML file of `run`, with a `notify` table.")
    ],
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Log the Kafka client's own warnings too.")
    ] = False,
) -> None:
    """Send the daemon's incidents to Alertmanager or a webhook, until stopped."""
    import_arrow_without_pandas()
    from streamens.run.logs import start_logging
    from streamens.run.notify.notifier import Notifier

    notifier = Notifier(loaded := load_config(config))
    start_logging(verbose)
    if loaded.notify and loaded.notify.metrics_port is not None:
        notifier.serve_metrics(loaded.metrics.host, loaded.notify.metrics_port)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: notifier.stop())
    notifier.run()
