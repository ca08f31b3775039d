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
        Path | None, typer.Argument(metavar="CONFIG", help="The TOML file of the daemon to follow.")
    ] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Serve this, and any that replaces it, with no Kafka.")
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
    """Answer POST /v1/score over HTTP, until stopped. It never learns from a request."""
    if config is None and checkpoint is None:
        raise ConfigError("name the CONFIG of a daemon to follow, or a --checkpoint")
    if not all(map(find_spec, EXTRA)):
        raise ConfigError('the scoring service is not installed; add it with pip install ".[serve]"')
    import_arrow_without_pandas()
    from streamens.run.serve.checkpoint import CheckpointSource
    from streamens.run.serve.follower import Follower
    from streamens.run.serve.server import run_service

    flags: dict[str, Any] = {"host": host, "port": port, "token_file": token_file, "token_env": token_env}
    flagged = {"serve": flags | {"unauthenticated": unauthenticated or None}}
    if checkpoint is None:
        loaded = load_config(config, flagged)
        run_service(loaded.serve or ServeSettings(), lambda: Follower(loaded))
        return
    # The file's other keys need make sense only beside the stored ones.
    overrides = read_settings(config) if config else {}
    settings = load_config(None, merged({"serve": overrides.get("serve", {})}, flagged)).serve
    run_service(settings or ServeSettings(), lambda: CheckpointSource(checkpoint, overrides))
