"""`streamens inspect`."""

from collections.abc import Iterator, Mapping
from json import dumps
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from streamens.cli.settings import JsonFlag
from streamens.cli.terminal import print_json, printable
from streamens.config.schema import Config

LEAST_SHOWN = 0.01  # parts of the state smaller than this share are left to --json


def inspect(
    checkpoint: Annotated[
        Path, typer.Argument(metavar="CHECKPOINT", help="A checkpoint, or the folder given to --checkpoint.")
    ],
    json: JsonFlag = False,
) -> None:
    """Check a checkpoint, and show what is inside."""
    from streamens.run.state.contents import contents
    from streamens.state.components import restoring
    from streamens.state.folder import read_checkpoint

    found = read_checkpoint(checkpoint, keep=lambda _: None)
    with restoring(str(checkpoint), "cannot describe it"):
        inside = contents(found)
        lines = list(_lines(inside))
    if json:
        print_json(inside)
    else:
        print("\n".join(map(printable, lines)), flush=True)


def _lines(inside: Mapping[str, Any]) -> Iterator[str]:
    yield f"Format version {inside['version']}, written by streamens {inside['written_by']}; checksum correct"
    if inside["sources"]:
        yield f"{inside['rows']:,} rows of {', '.join(inside['sources'])}"
    yield from ("", "Settings that are not the default")
    defaults = dict(_flattened(msgspec.json.decode(msgspec.json.encode(Config()))))
    changed = [(key, value) for key, value in _flattened(inside["config"]) if value != defaults.get(key)]
    yield from [f"  {key} = {dumps(value, ensure_ascii=False)}" for key, value in changed] or ["  none"]
    total = sum(inside["sizes"].values())
    yield from ("", f"State: {total / 1e6:,.2f} MB before compression")
    shown = {part: size for part, size in inside["sizes"].items() if size >= LEAST_SHOWN * total}
    for part, size in shown.items():
        yield f"  {part:{max(map(len, shown))}}  {size / 1e6:8,.2f} MB"


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
