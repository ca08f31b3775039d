"""Settings for the scoring service."""

from typing import Annotated

from msgspec import Meta

from streamens.config.duration import seconds
from streamens.config.section import Section


class ServeSettings(Section, frozen=True):
    """Where `streamens serve` listens, and who may ask."""

    host: Annotated[
        str, Meta(min_length=1, description="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535, description="The port to listen on; 0 takes a free one.")] = (
        8080
    )
    token_file: Annotated[str | None, Meta(description="The file that holds the bearer token.")] = None
    token_env: Annotated[
        str | None, Meta(description="The environment variable that holds the bearer token.")
    ] = None
    unauthenticated: Annotated[
        bool, Meta(description="Answer anyone who can reach `host`, with no token.")
    ] = False
    max_lag: Annotated[
        str | None, Meta(description="How far behind its models may be before `/readyz` fails.")
    ] = None
    keep_every: Annotated[
        str, Meta(description="How often a live service keeps a checkpoint to go back to. It keeps five.")
    ] = "1d"

    def __post_init__(self) -> None:
        if (self.token_file is not None) + (self.token_env is not None) + self.unauthenticated > 1:
            raise ValueError("set at most one of token_file, token_env and unauthenticated")
        if self.max_lag is not None and seconds(self.max_lag, "max_lag") < 1:
            raise ValueError("max_lag must be at least 1s")
        if seconds(self.keep_every, "keep_every") < 1:
            raise ValueError("keep_every must be at least 1s")
