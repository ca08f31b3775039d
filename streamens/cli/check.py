"""`streamens check`."""

import logging
from itertools import chain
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
    config: Annotated[
        Path, typer.Argument(metavar="CONFIG", help="A TOML file with a `kafka` or a `prometheus` table.")
    ],
) -> None:
    """Try Kafka, Prometheus and the receivers that a configuration names. Changes nothing."""
    import_arrow_without_pandas()
    from streamens.run.check import check_prometheus, check_receivers
    from streamens.run.kafka.check import Check

    logging.getLogger("kafka").addHandler(logging.NullHandler())  # each finding has the cause already
    loaded, faults = load_config(config), 0
    if loaded.kafka is None and loaded.prometheus is None:
        raise ConfigError(
            f"{config}: there is nothing to try without a [kafka] table or a [prometheus] table"
        )
    if loaded.kafka:
        checked = Check(loaded, _print)
        checked.run()
        faults = checked.faults
    else:  # as `watch` does
        loaded = load_config(config, {"incidents": {"enabled": True}})
    for finding in chain(
        check_prometheus(loaded) if loaded.prometheus else (),
        check_receivers(loaded) if loaded.notify else (),
    ):
        _print(finding)
        faults += not finding.is_ok
    if faults:
        raise ConfigError(f"{faults} to mend before `streamens {'run' if loaded.kafka else 'watch'}`")


def _print(finding: "Finding") -> None:
    print(printable(f"{'ok' if finding.is_ok else 'MEND':6}{finding.subject:16}{finding.text}"), flush=True)
