"""The things that a rule can ask about a record, and the best way to ask each.

Gains and costs are in nats. A term's cost is the log of how many terms are as simple, so that a
search among many must find more to be believed.
"""

from collections.abc import Callable
from decimal import Decimal
from itertools import pairwise
from math import log
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from streamens.arrays import Flags, Floats, Ints
from streamens.features.conditions.writing import write_field, write_number, write_text

QUANTILES = 256  # of a number among the positives, and again among all records: cuts lie between them
MOST_LISTED = 10  # values in one `in [...]`

# From counts of positives and of records: how much better a rule that holds for them explains the labels.
Gain = Callable[[Floats, Floats], Floats]


class Term(NamedTuple):
    """One condition of a rule."""

    attribute: "Attribute"
    accepts: Flags  # by code
    text: str
    cost: float

    def holds(self) -> Flags:
        return self.accepts.take(self.attribute.codes)


class Column(NamedTuple):
    """An attribute as trees split on it."""

    attribute: "Attribute"
    values: Floats  # by code
    is_category: bool

    def term(self, low: float, high: float, passes: bool) -> Term:
        return Term(self.attribute, ((low < self.values) & (self.values <= high)) == passes, "", 0)


class Attribute:
    """A code for each record. The last code is for those on which a rule would abstain."""

    def __init__(self, codes: Ints, known: int) -> None:
        self.codes, self.known = codes.astype(np.min_scalar_type(known)), known

    def counts(self, rows: Ints, is_positive: Flags) -> tuple[Floats, Floats]:
        """The positives and the records among `rows`, for each code but the last."""
        codes = self.codes.take(rows)
        positives, records = (
            np.bincount(each, minlength=self.known + 1)[:-1].astype(np.float64)
            for each in (codes[is_positive.take(rows)], codes)
        )
        return positives, records

    def columns(self, positives: Floats, records: Floats) -> list[Column]:
        """Given `counts`."""
        return [self._column(np.arange(self.known))]

    def best(self, positives: Floats, records: Floats, gain: Gain) -> Term:
        """The term with the most gain over its cost, given `counts`."""
        raise NotImplementedError

    def _column(self, values: Floats | Ints, is_category: bool = False) -> Column:
        return Column(self, np.append(values, np.nan), is_category)

    def _term(self, codes: Ints | slice | int, text: str, cost: float) -> Term:
        accepts = np.zeros(self.known + 1, np.bool_)
        accepts[:-1][codes] = True
        return Term(self, accepts, text, cost)


class Flag(Attribute):
    """`answers` are 0, 1 or NaN, and `texts` ask for the first two. It is one of `among` like it."""

    def __init__(self, answers: Floats, texts: tuple[str, str], among: int = 1) -> None:
        super().__init__(np.nan_to_num(answers, nan=2).astype(np.int64), 2)
        self._texts, self._cost = texts, log(2 * among)

    def best(self, positives: Floats, records: Floats, gain: Gain) -> Term:
        answer = int(gain(positives, records).argmax())
        return self._term(answer, self._texts[answer], self._cost)


class Number(Attribute):
    """It is cut at round numbers, and the rounder cost less. It must have two values at least."""

    def __init__(self, name: str, numbers: Floats, is_positive: Flags) -> None:
        is_known = ~np.isnan(numbers)
        ranked = [np.sort(numbers[rows]) for rows in (is_known, is_known & is_positive) if rows.any()]
        marks = np.concatenate([each[np.linspace(0, len(each) - 1, QUANTILES, dtype=int)] for each in ranked])
        cuts = [roundest(*gap) for gap in pairwise(np.unique(marks).tolist())]
        digits = np.array([len(cut.normalize().as_tuple().digits) for cut in cuts])
        self._name, self._cuts = write_field(name), np.array(cuts, np.float64)
        self._costs = np.log(2 * np.searchsorted(np.sort(digits), digits, "right"))
        codes = np.searchsorted(self._cuts, numbers, "right")
        super().__init__(np.where(is_known, codes, len(cuts) + 1), len(cuts) + 1)

    def best(self, positives: Floats, records: Floats, gain: Gain) -> Term:
        below = positives.cumsum()[:-1], records.cumsum()[:-1]
        above = positives.sum() - below[0], records.sum() - below[1]
        scores = np.array([gain(*below), gain(*above)]) - self._costs
        is_above, cut = divmod(int(scores.argmax()), len(self._cuts))
        sign, codes = (">=", slice(cut + 1, None)) if is_above else ("<", slice(cut + 1))
        return self._term(codes, f"{self._name} {sign} {write_number(self._cuts[cut])}", self._costs[cut])


class Category(Attribute):
    """`codes` are places in `values`."""

    def __init__(self, name: str, codes: Ints, values: list[str]) -> None:
        super().__init__(codes, len(values))
        self._name, self._values = write_field(name), values

    def columns(self, positives: Floats, records: Floats) -> list[Column]:
        """A tree splits off one category at a time, so it also gets those that stand out as a number."""
        excess = split_gain(positives, records, positives.sum(), records.sum())
        standing = np.where(np.abs(excess) > log(self.known), excess, 0)
        return [self._column(np.arange(self.known), is_category=True), self._column(standing)]

    def best(self, positives: Floats, records: Floats, gain: Gain) -> Term:
        order = np.argsort(-split_gain(positives, records, positives.sum(), records.sum()), kind="stable")
        wanted, unwanted = order[:MOST_LISTED], order[::-1][:MOST_LISTED]
        within = gain(positives[wanted].cumsum(), records[wanted].cumsum())
        outside = gain(
            positives.sum() - positives[unwanted].cumsum(), records.sum() - records[unwanted].cumsum()
        )
        costs = log(2) + log(self.known) * np.arange(1, len(wanted) + 1)
        is_outside, last = divmod(int((np.array([within, outside]) - costs).argmax()), len(wanted))
        listed = (unwanted if is_outside else wanted)[: last + 1]
        values = ", ".join(map(write_text, sorted(self._values[code] for code in listed)))
        asked = f"{('in', 'not in')[is_outside]} [{values}]" if last else f"{'=!'[is_outside]}= {values}"
        codes = np.delete(np.arange(self.known), listed) if is_outside else listed
        return self._term(codes, f"{self._name} {asked}", costs[last])


def roundest(low: float, high: float) -> Decimal:
    """The number with the fewest digits that is above `low` and at most `high`."""
    if low < 0 <= high:
        return Decimal(0)
    lower, upper = Decimal(repr(low)), Decimal(repr(high))
    largest = max(abs(lower), abs(upper)).adjusted()
    for place in range(largest, largest - 17, -1):  # a float has 17 digits at most
        step = Decimal(1).scaleb(place)
        if low < float(cut := round((lower + upper) / 2 / step) * step) <= high:
            return cut
        if low < float(cut + step) <= high:
            return cut + step
    return upper


def split_gain(positives: Floats, records: Floats, all_positives: float, all_records: float) -> Floats:
    """The log likelihood ratio of two rates, one for these records and one for the rest, to one rate.

    It is made negative where theirs is the lower.
    """
    rest = _log_likelihood(all_positives - positives, all_records - records)
    gain = _log_likelihood(positives, records) + rest - _log_likelihood(all_positives, all_records)
    return np.asarray(gain * np.sign(positives * all_records - all_positives * records))


def _log_likelihood(positives: Floats | float, records: Floats | float) -> Floats:
    return np.asarray(entr(records) - entr(positives) - entr(records - positives))
