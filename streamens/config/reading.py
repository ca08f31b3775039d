"""Settings for how input is read."""

import io
from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta

from streamens.config.section import Section


class FileSettings(Section, frozen=True):
    """How a file is laid out. What is left unset is taken from its name and its first lines."""

    format: Annotated[
        Literal["csv", "jsonl", "parquet", "arff", "avro"] | None, Meta(description="The file's format.")
    ] = None
    encoding: Annotated[str, Meta(description="The text encoding, such as `cp1252` or `utf-16`.")] = "utf-8"
    delimiter: Annotated[
        str | None, Meta(description="The character between the cells of a CSV file, or `tab`.")
    ] = None
    header: Annotated[
        bool | None, Meta(description="Whether a CSV file names its columns. If not they are `c1`, `c2`...")
    ] = None
    skip_lines: Annotated[
        Annotated[int, Meta(ge=0)] | None, Meta(description="How many lines stand above a CSV file's table.")
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None,
        Meta(description="The decimal mark in a CSV file. The other mark may group thousands."),
    ] = None

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, ValueError):
            raise ValueError(f"{self.encoding!r} is not a text encoding (--encoding)") from None
        mark = self.delimiter
        if mark not in (None, "tab", "\\t") and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise ValueError(f"the delimiter is one ASCII character or `tab`, not {mark!r} (--delimiter)")


class FieldSettings(Section, frozen=True):
    """How fields are read, where their values do not tell."""

    category: Annotated[tuple[str, ...], Meta(description="Fields to read as categories.")] = ()
    number: Annotated[tuple[str, ...], Meta(description="Fields to read as numbers.")] = ()
    ignore: Annotated[tuple[str, ...], Meta(description="Fields that are not features.")] = ()
    missing: Annotated[
        tuple[str, ...], Meta(description="The cells that mean a missing value, besides empty ones.")
    ] = ("NA", "N/A", "n/a", "#N/A", "?", "null", "NULL", "NaN", "nan")
    time_format: Annotated[
        str | None, Meta(description="How times are spelt, in `strptime` codes such as `%d/%m/%Y %H:%M`.")
    ] = None

    text: Annotated[
        tuple[str, ...], Meta(description="Fields to read as free text, such as addresses or URLs.")
    ] = ()

    def __post_init__(self) -> None:
        if both := set(self.category) & set(self.number):
            raise ValueError(f"{min(both)!r} cannot be both a category and a number")
        if both := set(self.text) & {*self.category, *self.number}:
            raise ValueError(f"{min(both)!r} cannot be both free text and another kind")
        if self.time_format is not None:
            _check_time_format(self.time_format)


def _check_time_format(codes: str) -> None:
    try:
        datetime.strptime(datetime(2000, 1, 2, tzinfo=UTC).strftime(codes), codes)
        usable = "%" in codes
    except Exception:  # strptime lets the errors of its regular expression through
        usable = False
    if not usable:
        raise ValueError(f"time_format {codes!r} is not made of strptime codes such as %d/%m/%Y %H:%M")
