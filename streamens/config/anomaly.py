"""Settings for anomaly detection."""

from typing import Annotated, Any

from msgspec import Meta, field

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
            "It is the one sensitivity setting, for incidents too.",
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
    per: Annotated[str | None, Meta(description="Judge each value of this field against its own past.")] = (
        None
    )
    max_keys: Annotated[
        Annotated[int, Meta(ge=1, le=100_000)] | None,
        Meta(
            description="How many values of `per` get a past of their own. The rest share one. "
            "By default, as many as fit in 400 MB, and at least 256."
        ),
    ] = None
    horizon: Annotated[
        int,
        Meta(
            ge=1000,
            le=10_000_000,
            description="Records that count as the past. A lasting change stops alerting within this many.",
        ),
    ] = 10_000
    detectors: Annotated[
        tuple[str, ...],
        Meta(description="Detectors by name, or river's, such as `river:anomaly.HalfSpaceTrees`."),
    ] = DEFAULT_DETECTORS
    parameters: Annotated[
        dict[str, dict[str, Any]], Meta(description="Keyword arguments for each river detector, by its name.")
    ] = field(default_factory=dict)
    consensus: Annotated[str, Meta(description="How the detectors' verdicts are combined.")] = "adaptive"

    def __post_init__(self) -> None:
        if self.votes and self.per is not None:
            raise ValueError("`per` gives each key its own detectors, and `votes` turns them off: choose one")
