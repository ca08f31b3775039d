"""Sequential covering: find the best rule, set aside the records that it holds for, and repeat."""

from collections.abc import Iterator, Sequence
from math import log

import numpy as np

from streamens.arrays import Flags, Floats, Ints
from streamens.features.design import varying
from streamens.methods.induction.attributes import Attribute, Column, Term, split_gain
from streamens.methods.members.conjunctions import Conjunctions
from streamens.methods.members.rule_ensemble import RuleEnsemble
from streamens.models.history import Chunk

SAMPLE = 3000  # positives at most, and as many of the rest, bound the ensemble's time
DRAFTS = 20  # are refined, for each rule that is found
MOST_PASSES = 4
SIGNIFICANCE = log(20)  # nats that a rule must gain beyond its cost


def find_rules(attributes: Sequence[Attribute], is_positive: Flags, seed: int) -> Iterator[str]:
    """Conditions, each for positives that the earlier ones miss, for as long as one is better than chance."""
    random, remaining = np.random.default_rng(seed), np.ones(len(is_positive), np.bool_)
    while attributes and 0 < is_positive[remaining].sum() < remaining.sum():
        search = _Search(attributes, is_positive, remaining)
        rules = map(search.refined, search.drafts(random))
        best = max(filter(search.is_precise, rules), key=search.score, default=[])
        if search.score(best) <= SIGNIFICANCE:
            return
        # In the order of the fields, and a lower bound before an upper one.
        best.sort(key=lambda term: (attributes.index(term.attribute), term.accepts[0]))
        yield " and ".join(term.text for term in best)
        remaining = remaining & ~search.covered(best)


class _Search:
    """For one rule, among the records that remain."""

    def __init__(self, attributes: Sequence[Attribute], is_positive: Flags, remaining: Flags) -> None:
        self._attributes, self._is_positive, self._remaining = attributes, is_positive, remaining
        self._totals = self._counts(remaining)
        caught, flagged = self._counts(~remaining)
        # A rule raises the F1 of the earlier ones only if its precision is above half of that F1.
        self._least_precision = max(caught / (flagged + is_positive.sum()), is_positive.mean())

    def drafts(self, random: np.random.Generator) -> list[list[Term]]:
        """The best among a rule ensemble's rules and each attribute's best term.

        The latter are there because a field of many values can take up all of the ensemble's trees.
        """
        rows = np.flatnonzero(self._remaining)
        counts = {attribute: attribute.counts(rows, self._is_positive) for attribute in self._attributes}
        columns = [column for attribute, own in counts.items() for column in attribute.columns(*own)]
        drafts = [[attribute.best(*own, self._gain)] for attribute, own in counts.items()]
        drafts += _ensemble_rules(columns, rows, self._is_positive, random)
        return sorted(drafts, key=self.score, reverse=True)[:DRAFTS]

    def refined(self, rule: list[Term]) -> list[Term]:
        """Each term in turn is replaced by the best that its attribute has, given the others, or dropped."""
        for _ in range(MOST_PASSES):
            before = [term.text for term in rule]
            for _ in range(len(rule)):
                term, *others = rule
                counts = term.attribute.counts(np.flatnonzero(self.covered(others)), self._is_positive)
                rule = max(others, [*others, term.attribute.best(*counts, self._gain)], key=self.score)
            if [term.text for term in rule] == before:
                break
        return rule

    def covered(self, rule: list[Term]) -> Flags:
        return np.asarray(np.logical_and.reduce([self._remaining, *(term.holds() for term in rule)]))

    def score(self, rule: list[Term]) -> float:
        cost = sum(log(len(self._attributes)) + term.cost for term in rule)
        return float(self._gain(*self._counts(self.covered(rule))) - cost)

    def is_precise(self, rule: list[Term]) -> bool:
        positives, records = self._counts(self.covered(rule))
        return bool(positives > self._least_precision * records)

    def _counts(self, chosen: Flags) -> Floats:
        return np.array([np.count_nonzero(chosen & self._is_positive), np.count_nonzero(chosen)], np.float64)

    def _gain(self, positives: Floats, records: Floats) -> Floats:
        """Scaled down below the least precision, which steers the search to a rule that can be kept."""
        scale = np.minimum(positives / np.maximum(records, 1) / self._least_precision, 1)
        return np.asarray(scale * np.maximum(split_gain(positives, records, *self._totals), 0))


def _ensemble_rules(
    columns: list[Column], rows: Ints, is_positive: Flags, random: np.random.Generator
) -> Iterator[list[Term]]:
    """The rules to which an ensemble gives weight, as terms with no text yet."""
    sample = np.concatenate([random.permutation(rows[is_positive[rows] == each])[:SAMPLE] for each in (0, 1)])
    values = np.column_stack([column.values[column.attribute.codes[sample]] for column in columns])
    if not len(varying(values)):
        return
    is_category = np.array([column.is_category for column in columns])
    chunk = Chunk(values, is_positive[sample].astype(np.int64), is_category, classes=2)
    for path in Conjunctions(**RuleEnsemble().fit(chunk, random)["rules"]).paths():
        yield [columns[feature].term(low, high, passes) for feature, low, high, passes in path]
