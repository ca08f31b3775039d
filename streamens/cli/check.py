"""`streamens check`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamens.cli.startup import import_arrow_without_pandas
from streamens.cli.terminal import printable
from streamens.config.loading import load_config
from streamens.errors import ConfigError

if TYPE_CHECKING:
    from streamens.run.kafka.check import Finding


def check(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A TOML file with a `kafka` table.")],
) -> None:
    """Try Kafka's connection, permissions, topics and messages. Changes nothing."""
    import_arrow_without_pandas()
    from streamens.run.kafka.check import Check

    logging.getLogger("kafka").addHandler(logging.NullHandler())  # each finding has the cause already
    checked = Check(load_config(config), _print)
    checked.run()
    if checked.faults:
        raise ConfigError(f"{checked.faults} to mend before `streamens run`")


def _print(finding: "Finding") -> None:
    print(printable(f"{'ok' if finding.is_ok else 'MEND':6}{finding.subject:16}{finding.text}"), flush=True)
