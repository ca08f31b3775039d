"""What kind of field a sample of values comes from."""

import math
import re
from collections import Counter
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.config.schema import Config
from streamens.stream.parsing.cells import to_float
from streamens.stream.parsing.dates import read_date, read_formatted
from streamens.stream.parsing.times import UNITS_IN_SECOND
from streamens.stream.parsing.units import is_sign, read_quantity

Kind = Literal["number", "category", "id", "time", "text"]

SAMPLE_SIZE = 384  # values behind a full review; the first one is over before anomaly scores begin
FIRST_REVIEW = 6

STRAY_SHARE = 0.1  # a field of numbers may hold this share of words
PLACEHOLDERS = 2  # or any share of so few different words, such as "-" and "error"...
MANY_NUMBERS = 10  # ...among this many different numbers. With fewer, as in 2, 4, "more", they are categories
NEARLY_ALL = 0.9

# A cycle such as the 96 quarter hours of a day looks like a row number until it first wraps round.
VALUES_FOR_UNNAMED_ID = 192
VALUES_FOR_ID = 24
VALUES_FOR_TEXT = 48
LONG_ID = 16  # characters: a hash or a UUID. Shorter codes, like number plates, may take long to repeat
WORDS_IN_TEXT = 3
EPOCH_RANGE = (9.4e8, 2.3e9)  # seconds, from late 1999 to 2042

# About a word, in a script that has no spaces: Thai, Lao, Tibetan, Burmese, Khmer, Japanese or Chinese.
_UNSPACED_WORD = re.compile("[\u0e00-\u109f\u1780-\u17ff]{4}|[\u3040-\u30ff\u3400-\u9fff]{2}")
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+|https?://\S+|\d{1,3}(\.\d{1,3}){3}")  # email, web or IP
_ID_ENDINGS = {"id", "uuid", "guid", "seq", "serial"}
_ID_NAMES = {"index", "idx", "row", "key", "offset", "unnamed"}  # but a `price_index` is a feature
# Whole numbers that are named for one of these, as in `shop` or `account_no`, are not amounts.
_ENTITIES = {
    *("customer", "cust", "client", "user", "member", "account", "card", "patient", "employee", "visitor"),
    *("merchant", "terminal", "shop", "store", "seller", "vendor", "supplier", "product", "item", "sku"),
    *("device", "host", "machine", "ip", "app", "os", "channel", "site", "session", "campaign"),
    *("email", "phone", "url"),
    *("zip", "zipcode", "postcode", "mcc"),
}
_ENTITY_ENDINGS = {"id", "uuid", "guid", "key", "code", "no", "number"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "at", "created", "updated"}


class FieldSample(NamedTuple):
    """A field's latest values, none of them missing."""

    name: str
    texts: list[str]
    seen: int  # how many values the field has had in all
    before: str  # the last value of the previous full sample, if there was one


def next_review(seen: int) -> int:
    """How many values a field will have had at its next review: 6, 12 ... 384, then four times as many."""
    count = FIRST_REVIEW
    while count <= seen:
        count *= 2 if count < SAMPLE_SIZE else 4
    return count


def judge(sample: FieldSample, current: Kind | None, config: Config) -> Kind:
    """The kind that the sample shows. A settled kind takes stronger evidence to change."""
    value_of = {text: to_float(text) for text in set(sample.texts)}
    values = np.fromiter(map(value_of.get, sample.texts), np.float64)
    words = [sample.texts[index] for index in np.flatnonzero(np.isnan(values)).tolist()]
    numbers = values[~np.isnan(values)]
    if _mostly_times(sample.texts if config.fields.time_format else words, len(values), config):
        return "time"
    placeholders = len(set(words)) <= PLACEHOLDERS
    settled = current if sample.seen > SAMPLE_SIZE else None
    # A sensor that says "error" for a day is still a sensor.
    if settled == "number" and (len(numbers) or placeholders):
        return "number"
    if settled == "time" and placeholders and len(words) > len(numbers):
        return "time"
    varied = len(set(numbers.tolist())) >= MANY_NUMBERS
    strays = len(words) <= max(1, STRAY_SHARE * len(values)) and len(numbers) > len(words)
    if (varied and (strays or placeholders)) or (strays and settled != "category"):
        return _of_numbers(sample, numbers, current)
    return _of_words(sample, current)


def unit_of(texts: list[str], current: str, decimal: str | None) -> str:
    """The currency or unit of a field of amounts, or "". It takes less evidence to keep the current one."""
    words = {text: count for text, count in Counter(texts).items() if math.isnan(to_float(text))}
    units = {text: found.unit for text in words if (found := read_quantity(text, decimal))}
    for unit, count in Counter(units[text] for text in texts if text in units).most_common(1):
        others = [text for text in words if units.get(text) != unit]
        is_constant = sum(words.values()) - count <= STRAY_SHARE * len(texts) or (
            len(others) <= PLACEHOLDERS and not any(text in units for text in others)
        )
        # A few values such as `36 months` or `4G` may as well be categories.
        is_evident = is_sign(unit) or len(words) - len(others) >= MANY_NUMBERS
        if count > len(texts) / 2 and is_constant and is_evident:
            return unit
    in_others = sum(words[text] for text, unit in units.items() if unit != current)
    has_numbers = sum(words.values()) < len(texts) or current in units.values()
    is_kept = in_others <= max(1, STRAY_SHARE * len(texts)) and (has_numbers or len(words) <= PLACEHOLDERS)
    return current if is_kept else ""


def may_be_id_or_time(name: str, numbers: NDArray[np.float64]) -> bool:
    """False only if `judge` would find a number in every start of these values."""
    unit_steps = np.count_nonzero(np.abs(np.diff(numbers)) == 1)
    counts_rows = unit_steps >= NEARLY_ALL * (VALUES_FOR_UNNAMED_ID - 1)
    return bool(
        is_named_as_id(name) or is_named_as_entity(name) or counts_rows or numbers.max() >= EPOCH_RANGE[0]
    )


def _mostly_times(candidates: list[str], total: int, config: Config) -> bool:
    codes = config.fields.time_format
    misses_left = len(candidates) - total // 2 - 1
    for text, count in Counter(candidates).most_common():
        if misses_left < 0:
            break
        if not ((codes and read_formatted(text, codes)) or any(read_date(text))):
            misses_left -= count
    return misses_left >= 0


def _of_numbers(sample: FieldSample, numbers: NDArray[np.float64], current: Kind | None) -> Kind:
    if not np.isfinite(numbers).all() or (numbers % 1).any():
        return "number"
    steps = np.diff(numbers)
    named_id = is_named_as_id(sample.name)
    if is_named_as_entity(sample.name) and not _counts_rows(steps) and numbers.min() >= 0:
        return "category" if len(numbers) >= VALUES_FOR_ID else "number"
    if not named_id and _could_be_epochs(numbers):
        rising = len(numbers) >= VALUES_FOR_ID and steps.any() and np.mean(steps >= 0) >= NEARLY_ALL
        if rising or current == "time" or _TIME_WORDS.intersection(name_words(sample.name)):
            return "time"
    if len(numbers) < (VALUES_FOR_ID if named_id else VALUES_FOR_UNNAMED_ID):
        return "number"
    if named_id:
        return "id" if _all_differ(sample, current) else "number"
    wrapped = np.median(steps) > 0 and numbers.min() <= to_float(sample.before)
    return "id" if _counts_rows(steps) and _all_differ(sample, current) and not wrapped else "number"


def _counts_rows(steps: NDArray[np.float64]) -> bool:
    return bool(len(steps) and max(np.mean(steps == 1), np.mean(steps == -1)) >= NEARLY_ALL)


def _of_words(sample: FieldSample, current: Kind | None) -> Kind:
    texts = sample.texts
    wordy = sum(
        text.count(" ") + 1 + len(_UNSPACED_WORD.findall(text)) for text in texts
    ) >= WORDS_IN_TEXT * len(texts)
    if wordy and len(texts) >= VALUES_FOR_TEXT:
        enough = 0.5 if current == "text" or len(texts) == SAMPLE_SIZE else NEARLY_ALL
        return "text" if len(set(texts)) >= enough * len(texts) else "category"
    if len(texts) < VALUES_FOR_ID or is_named_as_entity(sample.name) or not _all_differ(sample, current):
        return "category"
    if all(map(_ADDRESS.fullmatch, texts)):  # a busy stream has had many before any comes again
        return "category"
    evident = (
        is_named_as_id(sample.name)
        or (min(map(len, texts)) >= LONG_ID and not wordy)
        or all((len(before), before) < (len(after), after) for before, after in pairwise(texts))
    )
    return "id" if evident or current == "id" or len(texts) == SAMPLE_SIZE else "category"


def _all_differ(sample: FieldSample, current: Kind | None) -> bool:
    """An id stays one through the odd repeat, as when a producer sends a record twice."""
    return len(set(sample.texts)) >= (NEARLY_ALL if current == "id" else 0.99) * len(sample.texts)


def _could_be_epochs(numbers: NDArray[np.float64]) -> bool:
    low, high = EPOCH_RANGE
    return numbers.max() >= low and any(
        np.mean((low * units <= numbers) & (numbers <= high * units)) >= NEARLY_ALL
        for units in UNITS_IN_SECOND
    )


def is_named_as_id(name: str) -> bool:
    words = name_words(name)
    return bool(words) and (words[-1] in _ID_ENDINGS or " ".join(words) in _ID_NAMES)


def is_named_as_entity(name: str) -> bool:
    """Not so for `orders_per_user` or `channel_3`, which measure something."""
    words = name_words(name)
    if len(words) > 1 and words[-1] in _ENTITY_ENDINGS:
        return words[-2] in _ENTITIES or (words[-1] == "code" and words[-2] != "of")
    return len(words) == 1 and name.isalpha() and words[0].removesuffix("id") in _ENTITIES


def name_words(name: str) -> list[str]:
    """`orderId` and `ORDER_ID` both give order, id."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
