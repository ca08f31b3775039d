"""Finding the rules, and measuring them."""

import re
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags
from streamens.config.schema import Config
from streamens.errors import InputError, suggest
from streamens.features.conditions.condition import Condition
from streamens.methods.induction.fields import READERS, attributes_of
from streamens.methods.induction.search import find_rules
from streamens.run.rules.examples import Examples, Reading

CHANCE = 0.01  # a rule is confirmed if records drawn at random would be as precise less often than this
_NAME = re.compile(r"(?!true$|false$|yes$|no$)[a-z][a-z0-9_-]{0,30}")  # needs no quotes, and says something


class Figures(NamedTuple):
    """Counts of labelled records."""

    support: int  # those that are picked out
    positives: int  # among them

    @classmethod
    def of(cls, examples: Examples, chosen: Flags | slice = slice(None)) -> "Figures":
        return cls(len(truth := examples.truth[chosen]), int(truth.sum()))


class MeasuredRule(NamedTuple):
    name: str
    when: str
    figures: Figures
    is_confirmed: bool  # whether it beats chance on the later records


class Description(NamedTuple):
    earlier: Figures  # the records that the rules were found on
    later: Figures  # and those that they were measured on
    first_later_row: int
    unread: list[str]  # the fields of a kind that a rule cannot use
    configured: list[MeasuredRule]
    found: list[MeasuredRule]  # one that is configured already keeps its name
    together: Figures  # of the found rules that are confirmed


def describe(reading: Reading, most: int) -> Description:
    """Find at most `most` rules on the first two thirds of the records, and measure them on the rest."""
    config, fields = reading.config, reading.summary.fields
    earlier, later = _split(reading)
    is_positive = earlier.truth == 1
    attributes = [
        attribute
        for field in fields
        if field.kind in READERS and field.name  # a condition has no way to name the field ""
        for attribute in attributes_of(field.name, field.kind, earlier.batches, is_positive)
    ]
    conditions = [*islice(find_rules(attributes, is_positive, config.seed), most)]

    names, new_names = {rule.when: name for name, rule in config.rules.items()}, _new_names(config)
    found, caught = [], np.zeros(len(later.rows), np.bool_)
    for when in conditions:
        rule, holds = _measured(names[when] if when in names else next(new_names), when, later, config)
        found.append(rule)
        caught |= holds & rule.is_confirmed
    return Description(
        Figures.of(earlier),
        Figures.of(later),
        int(later.rows[0]),
        [field.name for field in fields if field.kind in ("id", "time")],
        [_measured(name, rule.when, later, config)[0] for name, rule in config.rules.items()],
        found,
        Figures.of(later, caught),
    )


def _split(reading: Reading) -> tuple[Examples, Examples]:
    """The earlier records are only those whose labels had arrived before the first of the later."""
    examples, label, positive = reading.examples, reading.config.label, str(reading.config.predict.positive)
    if not len(examples.rows):
        raise InputError(f"no record has a label in the field {label!r}")
    if not examples.truth.any():
        raise InputError(f"no record has {positive!r} in {label!r}. {suggest(positive, reading.classes)}")
    first = examples.serials[2 * len(examples.rows) // 3]
    earlier, later = examples.where(examples.arrivals <= first), examples.where(examples.serials >= first)
    parts = {
        "found on the labels that arrive in the first two thirds of the records": earlier,
        "measured on the last third of the records": later,
    }
    for role, part in parts.items():
        records, positives = Figures.of(part)
        if not 0 < positives < records:
            raise InputError(
                f"rules are {role}, which must have both {positive!r} and another class. "
                f"{positives:,} of those {records:,} labels are {positive!r}"
            )
    return earlier, later


def _measured(name: str, when: str, later: Examples, config: Config) -> tuple[MeasuredRule, Flags]:
    """Its text is parsed and run as the pipeline would, so the figures are those of what is printed."""
    from scipy.stats import hypergeom

    condition = Condition(when, f"rules.{name}.when", config)
    holds = np.concatenate([condition.evaluate(batch) == 1 for batch in later.batches])
    figures = Figures.of(later, holds)
    by_chance = hypergeom.sf(figures.positives - 1, *Figures.of(later), figures.support)
    return MeasuredRule(name, when, figures, bool(by_chance < CHANCE)), holds


def _new_names(config: Config) -> Iterator[str]:
    words = (str(text).lower() for text in (config.predict.positive, config.label))
    stem = next(filter(_NAME.fullmatch, words), "rule")
    return (name for number in count(1) if (name := f"{stem}_{number}") not in config.rules)
