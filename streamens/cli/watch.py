"""`streamens watch`."""

import logging
import sys
from contextlib import ExitStack, closing
from typing import Annotated, Any

import typer

from streamens.cli.settings import FLAGS, Settings, takes_settings
from streamens.cli.startup import import_arrow_without_pandas
from streamens.cli.terminal import printable, progress_bar, stop_on_signal
from streamens.errors import ConfigError

SERVING = "The page and metrics"
TAKEN = ("--query", "--step", "--since", "--min-duration", "--false-pages")


def _option(metavar: str | None, text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


class _PlainLines(logging.Handler):
    """For a terminal. It looks up standard error each time, because a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        fields = [f"{name}={value}" for name, value in getattr(record, "fields", {}).items()]
        print(printable(" ".join([record.getMessage(), *fields])), file=sys.stderr)


@takes_settings(omit=[flag for flag in FLAGS if flag not in TAKEN])
def watch(
    settings: Settings,
    url: Annotated[str | None, typer.Argument(metavar="URL", hidden=True)] = None,
    alertmanager: Annotated[
        list[str] | None, _option("URL", "Where to send alerts. Repeat it for each member of a cluster.")
    ] = None,
    checkpoint: Annotated[str | None, _option("DIR", "Where to keep state; watch-state by default.")] = None,
    name: Annotated[str | None, _option("TEXT", "The alerts' pipeline label; watch by default.")] = None,
    port: Annotated[int | None, _option("N", "The port to listen on; 9464 by default.", SERVING)] = None,
    host: Annotated[str | None, _option("ADDRESS", "Any but loopback needs a token.", SERVING)] = None,
    token_file: Annotated[str | None, _option("FILE", "The file that holds the token.", SERVING)] = None,
    token_env: Annotated[str | None, _option("NAME", "The variable that holds the token.", SERVING)] = None,
    unauthenticated: Annotated[
        bool, typer.Option("--unauthenticated", help="Answer anyone, with no token.", rich_help_panel=SERVING)
    ] = False,
    external_url: Annotated[str | None, _option("URL", "Where people reach the page.", SERVING)] = None,
) -> None:
    """Watch the Prometheus at URL, and page through Alertmanager, until stopped.

    It first learns from history, with no pages. `replay prometheus:URL` shows what would have paged.
    """
    listen = {"port": port, "host": host, "token_file": token_file, "token_env": token_env}
    listen |= {"unauthenticated": unauthenticated or None, "external_url": external_url}
    config = settings.load(
        prometheus={"url": url, "checkpoint": checkpoint, "name": name, "listen": listen},
        notify={"alertmanager": alertmanager} if alertmanager else None,
        incidents={"enabled": True},
    )
    if config.notify is None:
        raise ConfigError("say where pages go, with --alertmanager URL or a [notify] table")

    import_arrow_without_pandas()
    from streamens.compiled.ahead import helped
    from streamens.compiled.declared import packages_for
    from streamens.run import logs
    from streamens.run.watch.watcher import Watcher

    logs.start_logging(verbose=False)
    if sys.stderr.isatty():
        logs.logger.handlers = [_PlainLines()]
    with stop_on_signal() as stopped, closing(Watcher(config)) as watcher, ExitStack() as history:
        history.enter_context(helped(packages_for(config)))
        show = history.enter_context(progress_bar("samples"))

        def show_progress() -> None:
            if watcher.has_caught_up:
                history.close()
            else:
                show(watcher.loop.rows, watcher.loop.progress)

        watcher.run(stopped, show_progress)
