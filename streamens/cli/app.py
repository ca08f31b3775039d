"""The `streamens` program: its commands, and how it ends."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from streamens.cli.bootstrap import bootstrap
from streamens.cli.check import check
from streamens.cli.compare import compare
from streamens.cli.compile import compile
from streamens.cli.erase import erase
from streamens.cli.export import export
from streamens.cli.incidents import incidents
from streamens.cli.init import init
from streamens.cli.inspect import inspect
from streamens.cli.notify import notify
from streamens.cli.produce import produce
from streamens.cli.replay import replay
from streamens.cli.rollback import rollback
from streamens.cli.rules import rules
from streamens.cli.run import run
from streamens.cli.serve import serve
from streamens.cli.terminal import LogHandler, printable
from streamens.cli.watch import watch
from streamens.errors import OutputError, StreamensError

FAILED = 1
USER_ERROR = 2
GC_THRESHOLD = 50_000


class _BareSwitches:
    """typer would show `<bool>` after a switch, as if it took a value."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Command(_BareSwitches, TyperCommand):
    pass


class _Program(_BareSwitches, TyperGroup):
    pass


app = typer.Typer(
    cls=_Program,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for command in (
    replay,
    watch,
    incidents,
    compare,
    rules,
    init,
    check,
    run,
    notify,
    serve,
    produce,
    bootstrap,
    export,
    erase,
    inspect,
    rollback,
    compile,
):
    app.command(cls=_Command)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"streamens {version('streamens')}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Classify records and find anomalies in a drifting stream."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0 when done, 2 for wrong input or configuration, and 1 for anything else."""
    # Most objects are made by imports and live for ever. Looking through them so often, and at exit, is slow.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON and TOML are UTF-8 in any locale
    log = logging.getLogger("streamens")
    log.handlers = [LogHandler()]
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="streamens")
    except OutputError as error:
        _fail(str(error), FAILED)
    except StreamensError as error:
        _fail(str(error), USER_ERROR)
    except OSError as error:
        _fail(
            f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error), FAILED
        )
    except MemoryError:
        _fail("out of memory", FAILED)


def _fail(message: str, status: int) -> NoReturn:
    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again as it exits, and print a traceback of its own
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
