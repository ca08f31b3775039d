"""Numbers that are written with a currency or a unit, such as `$1,234.50` or `12 kg`."""

import math
import re
import unicodedata
from typing import NamedTuple

ANY_UNIT = "*"  # in place of a field's unit: read the number, whatever it is written with
LONGEST_CELL = 60
MULTIPLIERS = {"k", "K", "M", "B", "bn", "mn"}  # 3k beside 500 is not 3

_GAP = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_MINUS = "[-\N{MINUS SIGN}]"
_NAME = r"[^\W\d_]"
_QUANTITY = re.compile(
    rf"(?P<open>\()?(?P<minus>{_MINUS}|\+)?"
    # Letters alone before a number make a code, such as A12, unless they look like `USD 12` or `kr. 12`.
    rf"(?:(?P<before>[A-Z]{{0,3}}[^\w\s().,+-]|(?:[A-Z]{{3}}|kr\.?|Rs\.?|Fr\.)(?=\s))\s?)?"
    rf"(?P<inner_minus>{_MINUS})?(?P<inner_open>\()?(?P<digits>[0-9](?:[0-9.,{_GAP}]*[0-9])?)"
    rf"(?:\s?(?P<after>°?{_NAME}{{1,12}}(?:/{_NAME}{{1,5}})?\.?|[^\w\s().,+-]))?(?P<close>\))?"
)
_WHOLE = "(?P<whole>0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2,3}})*[{group}][0-9]{{3}})"
_NUMERALS = {
    mark: re.compile(_WHOLE.format(group=group + _GAP) + f"(?:[{mark}](?P<fraction>[0-9]+))?")
    for mark, group in (".,", ",.")
}


class Quantity(NamedTuple):
    number: float
    unit: str


def read_quantity(text: str, decimal: str | None) -> Quantity | None:
    """None unless trimmed text is one number with one currency or unit. Brackets make it negative.

    With no `decimal` mark it is the point. Money seldom has three decimals, so there a comma can be told too.
    """
    if len(text) > LONGEST_CELL or not (found := _QUANTITY.fullmatch(text)):
        return None
    before, after, is_bracketed = found["before"], found["after"], bool(found["close"])
    signs = [sign for sign in found.group("minus", "inner_minus", "open", "inner_open") if sign]
    if bool(before) == bool(after) or len(signs) > 1 or is_bracketed != (signs == ["("]):
        return None
    unit = before or after
    if not (unit.strip(".")[-1].isalnum() or is_sign(unit) or (after and unit in "°‰")):
        return None
    for mark in decimal or (".," if is_sign(unit) else "."):
        if parts := _NUMERALS[mark].fullmatch(found["digits"]):
            size = float(f"{re.sub('[^0-9]', '', parts['whole'])}.{parts['fraction'] or 0}")
            return Quantity(-size if signs and signs != ["+"] else size, unit)
    return None


def is_sign(unit: str) -> bool:
    """Whether it is a currency sign or the percent sign, which mark an amount even on their own."""
    return unit == "%" or unicodedata.category(unit[-1]) == "Sc"


def number_in(text: str, unit: str, decimal: str | None) -> float:
    """NaN unless the text has that unit."""
    if not (quantity := read_quantity(text, decimal)):
        return math.nan
    is_wanted = quantity.unit not in MULTIPLIERS if unit == ANY_UNIT else quantity.unit == unit
    return quantity.number if is_wanted else math.nan
