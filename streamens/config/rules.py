"""Settings for the user's own rules, and the sliding windows that they can use."""

from typing import Annotated

from msgspec import Meta

from streamens.config.section import Section


class RuleSettings(Section, frozen=True):
    """A named condition that votes beside the detectors."""

    when: Annotated[str, Meta(description="The condition, such as `amount > 5000 and country != 'US'`.")]
    always_alert: Annotated[bool, Meta(description="Alert whenever the condition holds.")] = False


class WindowSettings(Section, frozen=True):
    """A named aggregate over each key's recent records."""
