"""What a person should know about how a field was read."""

import re

import numpy as np

from streamens.features.coders import CategoryCoder, TimeCoder
from streamens.features.field import StreamField
from streamens.features.kinds import MANY_NUMBERS, NEARLY_ALL
from streamens.features.matrix import MAX_CATEGORIES
from streamens.outcome import FieldStatus
from streamens.stream.parsing.cells import to_float, twins
from streamens.stream.parsing.dates import read_date
from streamens.stream.parsing.times import ambiguity

LONGEST_SHOWN = 40
SERIAL_DAYS = (25_569, 73_051)  # 1970 and 2100, as a spreadsheet numbers them

_RECOGNISED = {
    "id": "its values do not repeat, so it is not a feature (--number or --category keeps it)",
    "text": "its words are features for the default method",
}
# An amount with a currency, a unit or brackets.
_DRESSED_NUMBER = re.compile(r"[-(]?[$€£¥]? ?-?\d[\d.,' ]*(?:[-)%$€£¥]| [^\W\d]{1,4}|)")


def describe(field: StreamField, records: int) -> FieldStatus:
    tally = field.tally
    notes = [] if field.declared else [_RECOGNISED.get(field.kind or "", "")]
    if isinstance(field.coder, TimeCoder) and field.coder.example:
        notes.append(_about_time(*field.coder.example, field.coder.has_age))
    if field.unit:
        notes.append(f"read as amounts in {field.unit!r}")
    if field.changed_at and field.kind in ("number", "category"):
        notes.append(f"read as a {field.kind} after its first {field.changed_at:,} values")
    if tally.unreadable:
        notes.append(_about_unreadable(field))
    if tally.over_cap:
        notes.append(
            f"values after the first {MAX_CATEGORIES:,} are one category, except to the default method"
        )
    if isinstance(field.coder, CategoryCoder) and not field.declared:
        notes.append(_about_dressed_numbers(field.coder.categories))
    if isinstance(field.coder, CategoryCoder) and (pair := twins(field.coder.categories)):
        notes.append(f"{pair[0][:LONGEST_SHOWN]!r} and {pair[1][:LONGEST_SHOWN]!r} are two categories")
    note = "; ".join(filter(None, notes))
    kind = field.kind or "empty"
    return FieldStatus(field.name, kind, records - tally.seen, tally.unreadable, tally.over_cap, note)


def _about_time(text: str, seconds: float, has_age: bool) -> str:
    moment = str(np.datetime64(int(seconds), "s")).replace("T", " ")
    reading = (
        "" if text.replace("T", " ").startswith(moment) else f"; {text[:LONGEST_SHOWN]!r} is {moment} UTC"
    )
    if SERIAL_DAYS[0] < to_float(text) < SERIAL_DAYS[1]:
        reading += " (if it is a spreadsheet's count of days, export the dates as text)"
    return f"its {'age, ' * has_age}hour and weekday are features{reading}"


def _about_unreadable(field: StreamField) -> str:
    first = field.tally.first_unreadable
    day, month = read_date(first)
    if day and month and day != month:
        return ambiguity(first)
    advice = ""
    if field.kind == "time":
        advice = " (see --time-format)"
    elif re.fullmatch(r"-?[\d.]+,[\d.,]+", first):
        advice = " (see --decimal)"
    return f"cells such as {first[:LONGEST_SHOWN]!r} could not be read{advice}"


def _about_dressed_numbers(categories: list[str]) -> str:
    dressed = [text for text in categories if _DRESSED_NUMBER.fullmatch(text) and not text.isdigit()]
    if len(dressed) < max(MANY_NUMBERS, NEARLY_ALL * len(categories)):
        return ""
    example = max(dressed[:MANY_NUMBERS], key=len)
    advice = "see --decimal, or write" if "," in example else "write"
    return f"if values such as {example[:LONGEST_SHOWN]!r} are amounts, {advice} them as plain numbers"
