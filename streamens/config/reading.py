"""Settings for how input is read."""

from typing import Annotated

from msgspec import Meta

from streamens.config.section import Section


class FileSettings(Section, frozen=True):
    """How a file is laid out."""


class FieldSettings(Section, frozen=True):
    """How fields are read, where their values do not tell."""

    category: Annotated[tuple[str, ...], Meta(description="Fields to read as categories.")] = ()
    ignore: Annotated[tuple[str, ...], Meta(description="Fields that are not features.")] = ()
