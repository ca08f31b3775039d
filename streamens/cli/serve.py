"""`streamens serve`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from streamens.cli.startup import import_arrow_without_pandas
from streamens.config.loading import load_config, merged, read_settings
from streamens.config.serve import ServeSettings
from streamens.errors import ConfigError

EXTRA = ("starlette", "uvicorn")


def serve(
    config: Annotated[
        Path | None,
        typer.Argument(metavar="CONFIG", help="The TOML file. Alone, it names a daemon to follow."),
    ] = None,
    live: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Record each request and learn from labels, with its state here."),
    ] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Serve this frozen, and any that replaces it.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Where to listen. By default, 127.0.0.1.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65_535, metavar="N", help="By default, 8080; 0 takes a free one.")
    ] = None,
    token_file: Annotated[
        str | None, typer.Option(metavar="FILE", help="Ask for the bearer token in this file.")
    ] = None,
    token_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="Ask for the bearer token in this variable.")
    ] = None,
    unauthenticated: Annotated[
        bool, typer.Option("--unauthenticated", help="Listen beyond loopback with no token.")
    ] = False,
) -> None:
    """Answer POST /v1/score over HTTP, until stopped."""
    if not (config or live or checkpoint):
        raise ConfigError("name a folder for --live, a --checkpoint, or the CONFIG of a daemon to follow")
    if live and checkpoint:
        raise ConfigError("give --live or --checkpoint, not both. A live service starts from its own folder")
    if not all(map(find_spec, EXTRA)):
        raise ConfigError('the scoring service is not installed; add it with pip install ".[serve]"')
    import_arrow_without_pandas()
    from streamens.run.serve.checkpoint import CheckpointSource
    from streamens.run.serve.follower import Follower
    from streamens.run.serve.live import LiveSource
    from streamens.run.serve.server import run_service

    flags: dict[str, Any] = {"host": host, "port": port, "token_file": token_file, "token_env": token_env}
    flagged = {"serve": flags | {"unauthenticated": unauthenticated or None}}
    # Beside a checkpoint, the file's other keys need make sense only with the stored ones.
    keys = read_settings(config) if config else {}
    settings = load_config(None, merged({"serve": keys.get("serve", {})}, flagged)).serve or ServeSettings()
    if live:
        loaded = load_config(config) if keys.keys() - {"serve"} else None
        run_service(settings, lambda: LiveSource(live, loaded, settings))
    elif checkpoint:
        run_service(settings, lambda: CheckpointSource(checkpoint, keys, settings))
    else:
        followed = load_config(config, flagged)
        run_service(settings, lambda: Follower(followed, settings))
