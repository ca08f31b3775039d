"""Settings for anomaly detection."""

from typing import Annotated

from msgspec import Meta

from streamens.config.section import Section


class AnomalySettings(Section, frozen=True):
    """Anomaly scores and alerts."""

    enabled: Annotated[bool, Meta(description="Score each record for anomaly.")] = True
    alert_rate: Annotated[
        float, Meta(gt=0, le=0.5, description="The budget for false alerts, as a share of normal records.")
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
    consensus: Annotated[str, Meta(description="How the detectors' verdicts are combined.")] = "adaptive"
