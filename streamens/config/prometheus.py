"""Settings for reading Prometheus, and for `streamens watch`."""

import re
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, field

from streamens.config.access import Access, base_url_fault, given
from streamens.config.duration import seconds
from streamens.config.section import Section
from streamens.errors import ConfigError

PROMETHEUS_PREFIX = "prometheus:"
TIME, SERIES, VALUE = "time", "series", "value"  # the fields of a row


class ListenSettings(Section, frozen=True):
    """Where `streamens watch` serves its page, metrics and health checks, and who may ask."""

    host: Annotated[
        str, Meta(min_length=1, description="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535, description="The port to listen on; 0 takes a free one.")] = (
        9464
    )
    token_file: Annotated[str | None, Meta(description="The file that holds the token.")] = None
    token_env: Annotated[str | None, Meta(description="The environment variable that holds the token.")] = (
        None
    )
    unauthenticated: Annotated[
        bool, Meta(description="Answer anyone who can reach `host`, with no token.")
    ] = False
    external_url: Annotated[
        str | None, Meta(description="Where people reach the page, for the links in alerts.")
    ] = None
    max_bands: Annotated[
        int, Meta(ge=0, le=100_000, description="How many series have their band in `/metrics`.")
    ] = 2000

    def __post_init__(self) -> None:
        if given(self.token_file, self.token_env) + self.unauthenticated > 1:
            raise ValueError("set at most one of token_file, token_env and unauthenticated")
        if self.external_url is not None and (fault := base_url_fault(self.external_url)):
            raise ValueError(f"external_url: the URL {fault}")


class PrometheusSettings(Access, frozen=True):
    """What to read from Prometheus. With this table, `time` and `anomaly.per` are set to suit its rows."""

    url: Annotated[
        str | None, Meta(description="The server, with any path prefix, such as `http://localhost:9090`.")
    ] = None
    queries: Annotated[
        tuple[str, ...],
        Meta(description="Selectors, or expressions as `NAME=PROMQL`. By default, a set is chosen."),
    ] = ()
    step: Annotated[str, Meta(description="The time between two values of a series.")] = "1m"
    since: Annotated[str, Meta(description="Where to begin: a time ago, or a date and time.")] = "14d"
    until: Annotated[
        str | None, Meta(description="Where a replay ends, in the same form. By default, now.")
    ] = None
    lag: Annotated[
        str, Meta(description="How far behind the clock to read, so that every scrape has arrived.")
    ] = "30s"
    timeout: Annotated[str, Meta(description="How long to wait for one answer.")] = "1m"
    max_series: Annotated[
        int, Meta(ge=1, description="Queries that give more series than this are refused at the start.")
    ] = 100_000
    stale_after: Annotated[
        str, Meta(description="How long `watch` may get no data, or only some, before that is a page.")
    ] = "5m"
    name: Annotated[
        str, Meta(min_length=1, description="The `pipeline` label of the alerts that `watch` sends.")
    ] = "watch"
    checkpoint: Annotated[
        str, Meta(min_length=1, description="The folder where `watch` keeps its state.")
    ] = "watch-state"
    headers: Annotated[
        dict[str, str], Meta(description="Further headers that are no secret, such as `X-Scope-OrgID`.")
    ] = field(default_factory=dict)
    header_files: Annotated[
        dict[str, str], Meta(description="Secret headers: by its name, the file that holds each value.")
    ] = field(default_factory=dict)
    listen: ListenSettings = field(default_factory=ListenSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.url is not None and (fault := base_url_fault(self.url)):
            raise ValueError(f"url: the URL {fault}")
        for key in ("step", "timeout", "stale_after"):
            if self.seconds(key) < 1:
                raise ValueError(f"{key} must be at least 1s")
        if not self.seconds("step").is_integer():
            raise ValueError("step must be a whole number of seconds")
        self.seconds("lag")
        self.span(0)
        for name in (*self.headers, *self.header_files):
            if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
                raise ValueError(f"{name!r} is not the name of a header")
        if "authorization" in map(str.lower, self.headers):
            raise ValueError("headers: Authorization is a secret, so put it in header_files")

    def seconds(self, key: str) -> float:
        """The length of the setting `key`."""
        try:
            return seconds(getattr(self, key), key)
        except ConfigError:
            raise ValueError(f"{key}: {getattr(self, key)!r} is not a time such as 15s, 5m or 2h") from None

    def span(self, now: float) -> tuple[float, float]:
        """`since` and `until`, in seconds from 1970."""
        return _moment(self.since, "since", now), _moment(self.until or "0s", "until", now)


def _moment(text: str, key: str, now: float) -> float:
    try:
        return now - seconds(text, key)
    except ConfigError:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise ValueError(
                f"{key}: {text!r} is neither a time ago, such as 14d, nor a date, such as 2026-03-01T08:00Z"
            ) from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
