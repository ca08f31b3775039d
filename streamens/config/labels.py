"""Settings for when labels arrive."""

from typing import Annotated

from msgspec import Meta

from streamens.config.section import Section


class LabelSettings(Section, frozen=True):
    """When labels are learnt."""

    delay: Annotated[
        Annotated[int, Meta(ge=0, le=1_000_000)] | str,
        Meta(description="Hold back a record's own label for this many records, or for a time such as `2h`."),
    ] = 0
    fraction: Annotated[
        float, Meta(ge=0, le=1, description="The share of records' own labels to learn from, drawn by seed.")
    ] = 1.0
    ask_rate: Annotated[
        Annotated[float, Meta(gt=0, le=1)] | None,
        Meta(
            description="Mark at most this share of records as `wants_label`. "
            "A record's own label is then learnt only if it was marked."
        ),
    ] = None
    share: Annotated[
        bool | None,
        Meta(description="Whether partitions learn from each other's labels. By default they do."),
    ] = None
    max_waiting: Annotated[
        int,
        Meta(
            ge=1,
            le=100_000_000,
            description="The most records that wait for a label. Past it, an even sample of them waits.",
        ),
    ] = 20_000_000
    final_after: Annotated[
        str | None,
        Meta(
            description="The age, such as `60d`, after which a record with no positive label is surely "
            "negative, and is forgotten. By default records wait 180 days."
        ),
    ] = None
    truth: Annotated[
        str | None, Meta(description="A field to judge the predictions against. It is never learnt.")
    ] = None
