"""Allow, review or block. Lists and rules come first, and the model decides the rest by their costs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Ints, Structs
from streamens.config.budget import Budget
from streamens.config.decisions import DecisionSettings
from streamens.config.schema import Config
from streamens.decisions.blocked import AS_USUAL, SAMPLED, SILENT
from streamens.decisions.budget import Bids, RankedBudget
from streamens.decisions.classification import PRECISION
from streamens.decisions.costs import Costs
from streamens.decisions.review import ReviewBudget
from streamens.decisions.rules import Rulebook, Rules
from streamens.decisions.task import Predictions
from streamens.outcome import ACTIONS, ALLOW, BLOCK, RECORD_ACTION, REVIEW
from streamens.output import Coded, Fields
from streamens.state import checks
from streamens.state.components import Component
from streamens.state.state import State
from streamens.stream.hashing import NOTHING, hashed
from streamens.stream.operations import SCORE, Operations
from streamens.stream.parsing.columns import Columns
from streamens.stream.pending import Pending, PendingColumn
from streamens.stream.sampling import uniforms

# Of positives, and of the rest, before the model may block. Only those of records that it had scored count:
# until such labels come, nothing has checked its scores, and a blocked record would teach it nothing.
LABELS_TO_BLOCK = 20
BY_MODEL, LET_THROUGH, BROKEN_INPUT, BY_SOME_RULE = range(4)
MOST_REASONS = 10_000  # names of lists and rules, past and present. Later ones are just `rule`
_FIELDS = len(RECORD_ACTION.names or ())


class Scored(NamedTuple):
    """By new record."""

    serials: Ints
    scores: Floats
    times: Floats
    is_proven: Flags  # whether the model may block yet
    broken: Mapping[str, Flags]  # by field


class Actions:
    """Give each batch's new records to `expect`. `choose` then takes them in order, a run at a time."""

    def __init__(self, config: Config, review: ReviewBudget | None, pending: Pending) -> None:
        self._config, self._settings = config, config.decisions or DecisionSettings()
        self.costs, self.rules = Costs(config), Rules(config)
        # What becomes of a blocked record's label. A backtest or a bootstrap says otherwise.
        self.after_block = SILENT if self._settings.enforced else AS_USUAL
        limit = self._settings.max_false_blocks
        self._review, self._false_blocks = review, RankedBudget(Budget(limit), True) if limit else None
        self._reasons = {
            "model": BY_MODEL,
            "let through": LET_THROUGH,
            "broken input": BROKEN_INPUT,
            "rule": BY_SOME_RULE,
        }
        self._kept = PendingColumn(pending, "actions", np.float64, _FIELDS, fill=np.nan)
        self._checked = np.zeros(2, np.int64)  # the labels so far of scored records: the rest, and positives
        self._expected, self._ids = np.empty(0, RECORD_ACTION), np.empty(0, np.int64)

    def follow(self, book: Rulebook) -> bool:
        """Returns whether the lists and rules are any different."""
        if not self.rules.follow(book):
            return False
        for name in self.rules.names():
            if len(self._reasons) < MOST_REASONS:
                self._reasons.setdefault(name, len(self._reasons))
        return True

    def expect(self, records: Columns, rows: Ints) -> None:
        """Read what is at stake, and apply the lists and rules."""
        expected = _as_records(np.full((records.rows, _FIELDS), np.nan))
        expected["row"], expected["reason"] = rows, BY_MODEL
        expected["amount"], expected["fraud_cost"], expected["false_block_cost"] = self.costs.of(records)
        for name, action, holds in self.rules.matches(records):
            if (decided := holds & np.isnan(expected["action"])).any():
                expected["action"][decided] = ACTIONS.index(action)
                expected["reason"][decided] = self._reasons.get(name, BY_SOME_RULE)
        id_field = self._config.id if self._settings.let_through else None
        self._ids = np.full(records.rows, NOTHING) if id_field is None else hashed(records, [id_field])
        self._expected = expected

    def is_proven(self, predictions: Predictions, positive: int) -> Flags:
        """Count the labels among these operations, and say by new record whether the model may block it."""
        operations, is_checked = predictions.operations, ~np.isnan(predictions.errors)
        is_positive = operations["label"] == positive
        steps = np.column_stack([is_checked & ~is_positive, is_checked & is_positive])
        counts = self._checked + steps.cumsum(axis=0)
        self._checked = self._checked + steps.sum(axis=0)
        return np.asarray(counts.min(axis=1)[operations["kind"] == SCORE] >= LABELS_TO_BLOCK)

    def choose(self, scored: Scored, spends: bool) -> Structs:
        """For the next new records. Unless it `spends`, each is taken as if it came next."""
        serials, scores, times, is_proven, broken = scored
        records, self._expected = np.split(self._expected, [len(scores)])
        ids, self._ids = np.split(self._ids, [len(scores)])
        is_open = np.isnan(records["action"])
        blocks = self._blocks(records, scores, is_open & is_proven, times, spends)
        reviews = self._reviews(records, scores, is_open & ~blocks, times, spends)
        records["action"][is_open] = np.where(blocks, BLOCK, np.where(reviews, REVIEW, ALLOW))[is_open]
        if broken:
            doubtful = (records["action"] == BLOCK) & self._rests_on(broken, records["reason"])
            records["action"][doubtful], records["reason"][doubtful] = REVIEW, BROKEN_INPUT
            blocks = blocks & ~doubtful
        if self._settings.let_through and blocks.any():
            # Drawn by id, so that a service which scores a record ahead of the daemon draws the same.
            draws = uniforms(np.where(ids == NOTHING, serials, ids), self._config.seed + 2)
            spared = blocks & (draws < self._settings.let_through)
            records["action"][spared], records["reason"][spared] = ALLOW, LET_THROUGH
        records["label"] = np.where(records["action"] == BLOCK, self.after_block, AS_USUAL)
        if self._settings.let_through and self.after_block != AS_USUAL:
            records["label"][records["reason"] == LET_THROUGH] = SAMPLED
        return records

    def _rests_on(self, broken: Mapping[str, Flags], reasons: Floats) -> Flags:
        """The model reads every field. A value on a list is that value, whatever the field's others are."""
        found, read = np.zeros(len(reasons), np.bool_), self.rules.reads
        for field, is_broken in broken.items():
            readers = [self._reasons.get(name, BY_SOME_RULE) for name in read if field in read[name]]
            found |= is_broken & np.isin(reasons, [BY_MODEL, *readers])
        return found

    def _blocks(self, records: Structs, scores: Floats, may: Flags, times: Floats, spends: bool) -> Flags:
        """Where blocking is expected to cost least. Under a review budget, no review can be counted on."""
        settings, loss = self._settings, scores * records["fraud_cost"]
        otherwise = loss if self._review else np.minimum(loss, settings.review_cost or np.inf)
        blocks = may & settings.model_blocks & ((1 - scores) * records["false_block_cost"] < otherwise)
        if self._false_blocks is None:
            return np.asarray(blocks)
        doubts = np.maximum(1 - scores, 1 / PRECISION)
        bids = Bids(scores, loss / doubts, np.where(blocks, doubts, np.nan), times)
        return self._false_blocks.accept(bids, spends)

    def _reviews(self, records: Structs, scores: Floats, may: Flags, times: Floats, spends: bool) -> Flags:
        losses, cost = scores * self.costs.or_mean(records["fraud_cost"], spends), self._settings.review_cost
        if cost is not None:
            may = may & (losses > cost)
        if self._review is None:
            return may & (cost is not None)
        values = losses if self._config.weighs_losses else scores
        return self._review.accept(Bids(scores, values, np.where(may, 1.0, np.nan), times), spends)

    def by_operation(self, operations: Operations, chosen: Structs) -> Structs:
        """Keep what was done with the new records, and give what was done with each operation's."""
        found, is_score = np.full((len(operations), _FIELDS), np.nan), operations["kind"] == SCORE
        found[is_score] = chosen.view(np.float64).reshape(-1, _FIELDS)
        self._kept.exchange(np.ascontiguousarray(operations["slot"]), is_score, found)
        return _as_records(found)

    def at(self, slots: Ints) -> Structs:
        return _as_records(self._kept.values[slots])

    def fields(self, records: Structs, scores: Floats) -> Fields:
        return {
            "expected_loss": np.round(scores * records["fraud_cost"], 6),
            "action": Coded(records["action"], [*ACTIONS]),
            "decided_by": Coded(records["reason"], [*self._reasons]),
        }

    def components(self) -> dict[str, Component]:
        own: dict[str, Component] = {"actions": self, "costs": self.costs}
        own |= {"rules": self.rules} if self._config.decisions else {}
        return own | ({"false blocks": self._false_blocks} if self._false_blocks else {})

    def state(self) -> State:
        return {"reasons": [*self._reasons], "checked": self._checked, "kept": self._kept.stored()}

    def restore(self, state: State) -> None:
        self._reasons = {name: code for code, name in enumerate(state["reasons"])}
        self._checked = checks.array(state, "checked", np.int64, 2)
        self._kept.restore(state, "kept")
        kept = _as_records(self._kept.values)
        for name, count in {
            "action": len(ACTIONS),
            "reason": len(self._reasons),
            "label": SAMPLED + 1,
        }.items():
            checks.within(name, kept[name][~np.isnan(kept[name])], below=count)


def _as_records(rows: Floats) -> Structs:
    return rows.view(RECORD_ACTION)[:, 0]
