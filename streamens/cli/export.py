"""`streamens export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from streamens.cli.settings import ConfigFlag
from streamens.cli.startup import import_arrow_without_pandas
from streamens.cli.terminal import printable
from streamens.config.loading import load_config


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to hold the checkpoint.")],
    config: ConfigFlag,
) -> None:
    """Copy the daemon's models to a checkpoint. Its workers may keep running."""
    import_arrow_without_pandas()
    from streamens.evaluation.wording import counted
    from streamens.run.state.export import export as write

    partitions, records = write(load_config(config), folder)
    what = f"{counted(partitions, 'partition')}, which had scored {counted(records, 'record')}"
    print(printable(f"Exported {what}, to {folder}."), file=sys.stderr)
