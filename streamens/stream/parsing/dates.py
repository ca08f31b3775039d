"""Dates and times as people spell them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

Order = Literal["day", "month"]  # which comes first in 01/02/2024

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:letters]: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for letters in (3, 4, len(name))
}
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATES = (
    r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    r"(?P<year>19\d\d|20\d\d)-(?P<month>\d\d)",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
    r"(?P<first>\d\d?)(?P<mark>[-/])(?P<then>\d\d?)(?P=mark)(?P<year>\d{4}|(?<=/)\d\d)",
    _WEEKDAY + r"(?P<day>\d\d?)[-/ ](?P<month>[a-z]{3,9})\.?[-/ ](?P<year>\d{4}|\d\d)",
    _WEEKDAY + r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
)
_SPELLINGS = [re.compile(rf"{date}(?:(?:[t:]|,? +){_CLOCK})?", re.ASCII) for date in _DATES]
_SPELLINGS.append(re.compile(_CLOCK, re.ASCII))
_ISO_START = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ])|\d{8}T")
# Java names the region after the offset, which alone settles the instant.
_REGION = re.compile(r"(Z|[+-]\d\d:\d\d)\[[\w/+:-]+\]$", re.ASCII)
# ISO 8601 allows a leap second and the end of a day, and Python neither. Each is a second after a plain time.
_LEAP_SECOND = re.compile(r"(?<=[T ]\d\d:\d\d:)60(?!\d)")
_END_OF_DAY = re.compile(r"(?<=[T ])24:00(?::00(?:[.,]0+)?)?(?![\d:.,])")
_PIVOT_YEAR = 69  # as in POSIX: 68 is 2068, and 69 is 1969


class Readings(NamedTuple):
    """A text's time if the day comes first, and if the month does. Most spellings have only one."""

    day: datetime | None
    month: datetime | None


def read_date(text: str) -> Readings:
    """A time with no zone is taken as UTC, and one with no date as on 1 January 1970."""
    if moment := read_iso(text):
        return Readings(moment, moment)
    lowered = text.lower().replace("\N{NARROW NO-BREAK SPACE}", " ")
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(lowered):
            parts = {name: part for name, part in match.groupdict().items() if part}
            if "first" in parts:
                first, then = parts["first"], parts["then"]
                return Readings(_assembled(parts, first, then), _assembled(parts, then, first))
            moment = _assembled(parts, parts.get("day", "1"), parts.get("month", "1"))
            return Readings(moment, moment)
    return Readings(None, None)


def read_iso(text: str) -> datetime | None:
    return _from_iso(text) if _ISO_START.match(text) else None


def read_formatted(text: str, codes: str) -> datetime | None:
    try:
        return _zoned(datetime.strptime(text, codes))
    except ValueError:
        return None


def format_of(text: str, order: Order) -> str:
    """The strptime codes that would read an ambiguous date in this order."""
    date = r"%d\1%m\1" if order == "day" else r"%m\1%d\1"
    half = text.lower().endswith("m")
    for pattern, codes in (
        (r"^\d+([-/])\d+[-/]", date),
        (r"(?<=[-/])\d{4}", "%Y"),
        (r"(?<=/)\d\d", "%y"),
        (r"\d+:\d\d", "%I:%M" if half else "%H:%M"),
        (r"(?<=%M):\d\d", ":%S"),
        (r"(?<=%S[.,])\d+", "%f"),
        (r"(?i)[ap]m$", "%p"),
        (r"(Z|[+-]\d\d:?\d\d)$", "%z"),
    ):
        text = re.sub(pattern, codes, text, count=1)
    return text


def _assembled(parts: dict[str, str], day: str, month: str) -> datetime | None:
    year, hour = int(parts.get("year", 1970)), int(parts.get("hour", 0))
    if len(parts.get("year", "")) == 2:
        year += 1900 if year >= _PIVOT_YEAR else 2000
    if "half" in parts:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    return _from_iso(
        f"{year:04}-{_MONTHS.get(month, month):0>2}-{day:0>2}T{hour:02}:{parts.get('minute', '00')}"
        f":{parts.get('second', '00')}.{parts.get('fraction', '0')}{parts.get('offset', '')}"
    )


def _from_iso(text: str) -> datetime | None:
    try:
        return _zoned(datetime.fromisoformat(text))
    except ValueError:
        return _from_rare_iso(text)


def _from_rare_iso(text: str) -> datetime | None:
    text = _REGION.sub(r"\1", text)
    earlier = _END_OF_DAY.sub("23:59:59", _LEAP_SECOND.sub("59", text))
    try:
        return _zoned(datetime.fromisoformat(earlier)) + timedelta(seconds=earlier != text)
    except (ValueError, OverflowError):
        return None


def _zoned(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
