"""What a cell means, whatever type its column came as.

Each meaning is defined once for a single value (`text`, `number`, `key`), and the methods
for columns (`texts`, `numbers`, `keys`) give the same answers faster.
"""

import math
import unicodedata
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamens.config.reading import FieldSettings
from streamens.stream.parsing.keys import MAY_BE_RESPELT, TRUTHS, key_of
from streamens.stream.parsing.numerals import parse_numerals
from streamens.stream.parsing.units import number_in
from streamens_connectors.values import BLANKS, plain_column, spell

Column: TypeAlias = pa.Array | pa.ChunkedArray

MAX_MAGNITUDE = 1e100  # numbers are clipped to this, so that sums of squares stay finite
_TYPESET = str.maketrans("\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}", "--.")


class Cells:
    """Reads cells as text, as numbers, or as keys to compare."""

    def __init__(self, settings: FieldSettings, decimal: str | None = None) -> None:
        self._decimal = decimal  # of the numbers that have a unit. A file's reader sees to the plain ones
        self._missing = {"", *(text.strip(BLANKS) for text in settings.missing)}
        self._missing_texts = pa.array(sorted(self._missing))
        # A code such as -999 is missing however it is spelt.
        self._missing_numbers = [value for value in map(to_float, self._missing) if not math.isnan(value)]

    def text(self, value: Any) -> str | None:
        """The value without the spaces around it, or None if it is missing."""
        spelt = value if type(value) is str else spell(value)
        if spelt is None or (text := spelt.strip(BLANKS)) in self._missing:
            return None
        return None if self._missing_numbers and to_float(text) in self._missing_numbers else text

    def is_plain_number(self, value: Any) -> bool:
        """Whether the value is a number as it stands, with no need to be spelt and read back."""
        is_number = type(value) is float or type(value) is int
        return is_number and -MAX_MAGNITUDE <= value <= MAX_MAGNITUDE and not self._missing_numbers

    def number(self, value: Any, unit: str = "") -> float:
        """NaN if the value is missing, infinite or not a number. True and false are 1 and 0.

        It may be written with `unit`.
        """
        if self.is_plain_number(value):
            return float(value)
        text = self.text(value)
        number = math.nan if text is None else to_float(text)
        if unit and text and math.isnan(number):
            number = number_in(text, unit, self._decimal)
            number = math.nan if number in self._missing_numbers else number
        return max(-MAX_MAGNITUDE, min(MAX_MAGNITUDE, number)) if math.isfinite(number) else math.nan

    def key(self, value: Any) -> str | None:
        """The text, spelt so that equal things are equal."""
        text = self.text(value)
        return None if text is None else key_of(text)

    def texts(self, column: Column) -> pa.StringArray:
        column = plain_column(column)
        if pa.types.is_floating(column.type) or self._missing_numbers:
            values, places = distinct(column)
            return pa.array([self.text(value) for value in values], pa.string()).take(places)
        texts = pc.utf8_trim(column.cast(pa.string()), BLANKS)
        missing = pc.is_in(texts, self._missing_texts)
        return pc.if_else(missing, None, texts) if missing.true_count else texts

    def present(self, column: Column) -> NDArray[np.bool_]:
        """Which cells are not missing. It spares numbers the cost of being spelt."""
        column = plain_column(column)
        is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        if is_number and not self._missing_numbers:
            return ~np.isnan(column.to_numpy(zero_copy_only=False))  # type: ignore[no-any-return]
        return np.asarray(self.texts(column).is_valid().to_numpy(zero_copy_only=False))

    def keys(self, column: Column) -> pa.StringArray:
        texts = self.texts(column)
        respelt = pc.match_substring_regex(texts, MAY_BE_RESPELT)
        if not respelt.true_count:
            return texts
        values, places = distinct(texts.filter(respelt))
        keys = pa.array([self.key(value) for value in values], pa.string())
        return pc.replace_with_mask(texts, respelt, keys.take(places))

    def numbers(self, column: Column, unit: str = "") -> NDArray[np.float64]:
        column = plain_column(column)
        if pa.types.is_string(column.type):
            numbers, others = parse_numerals(column)
            if len(others):
                values, places = distinct(column.take(others))
                numbers[others] = np.array([self.number(value, unit) for value in values])[places]
            return self._without_codes(numbers)
        if pa.types.is_boolean(column.type):
            column = column.cast(pa.float64())
        numbers = self._without_codes(column.to_numpy(zero_copy_only=False).astype(np.float64))
        if (huge := np.abs(numbers) > MAX_MAGNITUDE).any():
            numbers[huge] = np.where(np.isinf(numbers[huge]), np.nan, np.sign(numbers[huge]) * MAX_MAGNITUDE)
        return numbers

    def _without_codes(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        if self._missing_numbers:
            numbers[np.isin(numbers, self._missing_numbers)] = np.nan
        return numbers


def distinct(column: Column) -> tuple[list[Any], NDArray[np.int32]]:
    """A column's different values in order of arrival, and the place of each cell among them."""
    encoded = plain_column(column).dictionary_encode(null_encoding="encode")
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def twins(texts: list[str]) -> tuple[str, str] | None:
    """Two texts like `Fraud` and `fraud.`. They stay apart, as `a` and `A` must, but are seldom meant to."""
    first_spelling: dict[str, str] = {}
    for text in texts:
        first = first_spelling.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
        if first != text and len(text) > 1:
            return first, text
    return None


def to_float(text: str) -> float:
    """The number that trimmed text spells, which may be infinite, or else NaN."""
    try:
        # Python would read a code such as 2024_01 as one number.
        return math.nan if "_" in text else float(text if text.isascii() else text.translate(_TYPESET))
    except ValueError:
        return TRUTHS.get(text.lower(), math.nan)
