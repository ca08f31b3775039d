"""Writing to a terminal, where users' text must stay text."""

import json
import logging
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from rich.console import Console

# Control codes, line separators, overrides of text direction, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with anything that a terminal would act on spelt out, as Python would spell it."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def escaped(line: str) -> str:
    """`printable` for a line of JSON or TOML, whose meaning it keeps."""
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def as_toml(value: Any) -> str:
    """JSON spells strings, numbers, booleans and lists of them as TOML does."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_toml(key)} = {as_toml(item)}" for key, item in value.items()) + "}"
    return escaped(json.dumps(value, ensure_ascii=False))


def plain_console(stderr: bool = False) -> Console:
    """A console that reads no markup in strings. Pass users' text through `printable` too."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_json(value: Any) -> None:
    """NaN and the infinities become null. msgspec's own encoder would refuse a path that is not UTF-8."""
    loose = json.dumps(msgspec.to_builtins(value, enc_hook=lambda number: number.item()))
    text = json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2, ensure_ascii=False)
    print("\n".join(map(escaped, text.split("\n"))), flush=True)


class LogHandler(logging.Handler):
    """Looks up standard error each time, because a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


@contextmanager
def progress_bar(unit: str = "rows") -> Iterator[Callable[[int, float | None], None]]:
    """Yields a function to call with the count so far and the share done. Draws only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda count, share: None
        return
    from rich import progress

    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeRemainingColumn(),
    )
    console = plain_console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(f"0 {unit}", total=None)
        yield lambda count, share: bar.update(
            task, description=f"{count:,} {unit}", completed=share, total=None if share is None else 1
        )


@contextmanager
def stop_on_signal() -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether Ctrl-C or SIGTERM has come. A second one acts as usual."""
    received: list[int] = []

    def put_back() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(number: int, frame: object) -> None:
        received.append(number)
        put_back()
        with suppress(OSError):  # not print, which the signal may have interrupted
            os.write(2, b"\nStopping after this batch. Press Ctrl-C to stop at once.\n")

    usual = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: bool(received)
    finally:
        put_back()
