"""Settings for clustering."""

from typing import Annotated, Literal

from msgspec import Meta

from streamens.config.section import Section

DEFAULT_METHOD = "hbgf"
CLUSTERINGS = 10  # that are merged
MOST_CANDIDATES = 30  # each has up to twice MOST_CLUSTERS groups, and `Groups` takes 4,000 in all
MOST_CLUSTERS = 64  # a refit's time grows with the cube of this, and each is a series in Prometheus


class ClusterSettings(Section, frozen=True):
    """The regime or segment that each record is in."""

    count: Annotated[
        Annotated[int, Meta(ge=2, le=MOST_CLUSTERS)] | Literal["auto"] | None,
        Meta(description="How many clusters to find, or `auto`. Giving it turns clustering on."),
    ] = None
    method: Annotated[str, Meta(description="How the base clusterings are merged.")] = DEFAULT_METHOD
    candidates: Annotated[
        int,
        Meta(
            ge=CLUSTERINGS,
            le=MOST_CANDIDATES,
            description="How many base clusterings to make. Ten are kept, by quality and diversity.",
        ),
    ] = CLUSTERINGS
    chunk_size: Annotated[
        int, Meta(ge=128, le=100_000, description="Records between refits, and in the sample that each uses.")
    ] = 1000
    horizon: Annotated[
        int,
        Meta(ge=100, le=10**9, description="The mean age of that sample, in records. Less forgets sooner."),
    ] = 10_000

    def __post_init__(self) -> None:
        if self.count is None and self.method != DEFAULT_METHOD:
            raise ValueError("a method needs a number of clusters: set clusters.count (--clusters)")
        if self.count is None and self.candidates != CLUSTERINGS:
            raise ValueError("candidates need a number of clusters: set clusters.count (--clusters)")
