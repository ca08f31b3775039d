"""`streamens erase`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from streamens.cli.startup import import_arrow_without_pandas
from streamens.cli.terminal import printable
from streamens.config.loading import load_config
from streamens.errors import ConfigError


def erase(
    field: Annotated[
        str, typer.Argument(metavar="FIELD", help="A field that names the person, such as card.")
    ],
    value: Annotated[str, typer.Argument(metavar="VALUE", help="Its value in their records.")],
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Erase them from this checkpoint, in place.")
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option("--config", "-c", metavar="FILE", help="With no checkpoint, tell this file's workers."),
    ] = None,
) -> None:
    """Erase one person's data from a checkpoint, or from the daemon's models."""
    import_arrow_without_pandas()
    from streamens.evaluation.wording import counted
    from streamens.run.erase import erase_in_checkpoint, send_erasure

    settings = None if config is None else load_config(config)
    if checkpoint:
        records = erase_in_checkpoint(checkpoint, field, value, settings)
        said = f"Erased that {field} from {checkpoint}, which held {counted(records, 'record')} of theirs."
    elif settings:
        topic, partitions = send_erasure(settings, field, value)
        said = (
            f"Sent the erasure to {counted(partitions, 'partition')} of {topic}. Workers act on it in turn."
        )
    else:
        raise ConfigError("give --checkpoint, or the daemon's --config")
    print(printable(said), file=sys.stderr)
