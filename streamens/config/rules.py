"""Settings for the user's own rules, and the sliding windows that they can use."""

from typing import Annotated, Literal

from msgspec import Meta

from streamens.config.section import Section

MAX_WINDOW_RECORDS = 16_000_000  # held by one window, at about 50 bytes each


class RuleSettings(Section, frozen=True):
    """A named condition that votes beside the detectors."""

    when: Annotated[str, Meta(description="The condition, such as `amount > 5000 and country != 'US'`.")]
    always_alert: Annotated[bool, Meta(description="Alert whenever the condition holds.")] = False


class WindowSettings(Section, frozen=True):
    """A named aggregate over each key's recent records. It is a feature, and rules can use it."""

    aggregate: Annotated[
        Literal["count", "sum", "mean", "distinct"], Meta(description="What to compute over the window.")
    ]
    over: Annotated[
        int | str,
        Meta(description="How far back: a number of the stream's records, or event time such as `5m`."),
    ]
    field: Annotated[
        str | None, Meta(description="The field to sum, to average, or to count the distinct values of.")
    ] = None
    per: Annotated[
        str | tuple[str, ...],
        Meta(description="The field or fields that make the key. With none, the whole stream is one key."),
    ] = ()
    where: Annotated[
        str | None, Meta(description="A condition, written like a rule. Only records that meet it count.")
    ] = None
    max_keys: Annotated[
        int,
        Meta(
            ge=1,
            le=MAX_WINDOW_RECORDS,
            description="The most keys held. Past it, the oldest records leave the window early.",
        ),
    ] = MAX_WINDOW_RECORDS
