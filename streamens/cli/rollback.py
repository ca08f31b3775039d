"""`streamens rollback`."""

import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from streamens.cli.terminal import printable
from streamens.errors import CheckpointError


def rollback(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder of a replay, an export or a live service.")
    ],
    number: Annotated[
        int | None, typer.Argument(metavar="NUMBER", help="The one to go back to. Without it, list them.")
    ] = None,
) -> None:
    """List a folder's kept checkpoints, or go back to one."""
    from streamens.run.kept import Kept
    from streamens.run.serve.log import leave_log
    from streamens.state.folder import CheckpointFolder

    kept = Kept(folder)
    if not (found := {each.number: each for each in kept.all()}):
        raise CheckpointError(f"{folder}: it has no kept checkpoints")
    if number is None:
        print(f"{'Number':>6}  {'Saved (UTC)':19}  {'Rows':>13}")
        for each in found.values():
            saved = datetime.fromtimestamp(each.saved_at, UTC)
            print(f"{each.number:6}  {saved:%Y-%m-%d %H:%M:%S}  {each.rows:13,}", flush=True)
        return
    if number not in found:
        raise CheckpointError(f"{folder}: it keeps checkpoints {', '.join(map(str, found))}, and no {number}")
    with closing(CheckpointFolder(folder)) as locked:
        kept.go_back(found[number], locked)
        leave_log(folder)
    said = f"{folder} is back at checkpoint {number}, after {found[number].rows:,} rows."
    print(printable(said), file=sys.stderr)
