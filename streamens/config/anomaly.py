"""Settings for anomaly detection."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field
from msgspec.structs import force_setattr

from streamens.config.duration import SECONDS_IN, seconds
from streamens.config.section import Section

DEFAULT_DETECTORS = (
    "z-score",
    "tail",
    "histogram",
    "projections",
    "mahalanobis",
    "neighbours",
    "isolation",
    "rare-category",
    "forecast",
    "series",
)


class AnomalySettings(Section, frozen=True):
    """Anomaly scores and alerts."""

    enabled: Annotated[bool, Meta(description="Score each record for anomaly.")] = True
    alert_rate: Annotated[
        float,
        Meta(
            gt=0,
            le=0.5,
            description="The budget for false alerts, as a share of normal records. "
            "Only an alert can begin an incident.",
        ),
    ] = 0.001
    truth: Annotated[
        str | None,
        Meta(description="A 0/1 field that says which records are anomalies, for evaluation only."),
    ] = None
    feedback: Annotated[
        str | None, Meta(description="A mostly empty field: 1 confirms an anomaly and 0 dismisses one.")
    ] = None
    votes: Annotated[bool, Meta(description="The fields are verdicts or scores of your own detectors.")] = (
        False
    )
    per: Annotated[
        str | tuple[str, ...] | None,
        Meta(description="A field, or several: each set of their values is judged against its own past."),
    ] = None
    max_keys: Annotated[
        Annotated[int, Meta(ge=1, le=10_000_000)] | None,
        Meta(
            description="How many values of `per` are watched. The rest get no score, and open an incident. "
            "By default, as many as fit in 1.5 GB."
        ),
    ] = None
    horizon: Annotated[
        int,
        Meta(
            ge=1000,
            le=10_000_000,
            description="Records that count as the past, for the detectors of whole records.",
        ),
    ] = 10_000
    accept_after: Annotated[
        str, Meta(description="How long a change in a series must last to be its new normal: a day or more.")
    ] = "1d"
    types: Annotated[
        dict[str, Literal["counter", "gauge"]],
        Meta(description="By metric, its type, where its name does not tell. `*` stands for any text."),
    ] = field(default_factory=dict)
    limits: Annotated[
        dict[str, float],
        Meta(description="By metric, a value that it must not reach, such as a disk's size."),
    ] = field(default_factory=dict)
    bands: Annotated[
        bool, Meta(description="Add the output field `bands`, with each number's expected value and range.")
    ] = False
    detectors: Annotated[
        tuple[str, ...],
        Meta(description="Detectors by name, or river's, such as `river:anomaly.HalfSpaceTrees`."),
    ] = DEFAULT_DETECTORS
    parameters: Annotated[
        dict[str, dict[str, Any]], Meta(description="Keyword arguments for each river detector, by its name.")
    ] = field(default_factory=dict)
    consensus: Annotated[str, Meta(description="How the detectors' verdicts are combined.")] = "adaptive"

    @property
    def key_fields(self) -> tuple[str, ...]:
        return (self.per,) if isinstance(self.per, str) else self.per or ()

    def __post_init__(self) -> None:
        if not isinstance(self.per, str) and len(self.key_fields) < 2:  # one form for each meaning
            force_setattr(self, "per", next(iter(self.key_fields), None))
        if seconds(self.accept_after, "anomaly.accept_after") < SECONDS_IN["d"]:
            raise ValueError(f"accept_after is {self.accept_after}, but must be a day or more")
        if self.votes and self.per is not None:
            raise ValueError("`per` gives each key its own detectors, and `votes` turns them off: choose one")
