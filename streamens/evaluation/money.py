"""What the decisions were worth: the money caught, missed and wrongly blocked."""

from collections import Counter

import numpy as np

from streamens.arrays import Flags, Floats, Structs
from streamens.config.decisions import DecisionSettings
from streamens.config.schema import Config
from streamens.decisions.actions import LET_THROUGH
from streamens.decisions.blocked import HIDDEN
from streamens.evaluation.judgements import judgements
from streamens.evaluation.summary import Decider, MoneyFigures, Total
from streamens.outcome import ALLOW, BLOCK, NO_CLASS, REVIEW, Judged, Outcome
from streamens.state.state import State

# Sums are whole numbers of this part of the user's unit, so that the order of the additions cannot matter.
PARTS = 10**8
CAUGHT, MISSED, WRONGLY_BLOCKED = RESULTS = "caught", "missed", "wrongly blocked"
RECORDS, AMOUNT, COST = range(3)


def results_of(judged: Judged) -> dict[str, Flags]:
    """A positive that was reviewed counts as caught."""
    assert judged.actions is not None
    action, is_positive = judged.actions["action"], judged.truth == judged.positive
    return {
        CAUGHT: is_positive & (action > ALLOW),
        MISSED: is_positive & (action == ALLOW),
        WRONGLY_BLOCKED: ~is_positive & (action == BLOCK),
    }


def _groups(judged: Judged, records: Structs) -> dict[str, Flags]:
    groups, is_positive = results_of(judged), judged.truth == judged.positive
    is_spared = records["reason"] == LET_THROUGH
    return groups | {
        "blocked": groups[CAUGHT] & (records["action"] == BLOCK),
        "unscored": groups[MISSED] & (judged.predicted == NO_CLASS),
        "hidden": records["label"] == HIDDEN,
        "reviews": records["action"] == REVIEW,
        "let through": is_spared & is_positive,
        "let through rightly": is_spared & ~is_positive,
        "unpriced": (is_positive | (records["action"] == BLOCK)) & np.isnan(records["amount"]),
    }


class MoneyScores:
    """It keeps sums alone, and nothing of any one record."""

    def __init__(self, config: Config) -> None:
        self._amount, self._settings = config.predict.amount, config.decisions or DecisionSettings()
        self._sums: Counter[tuple[str, int]] = Counter()
        self._decided: Counter[tuple[str, str]] = Counter()

    def add(self, outcome: Outcome) -> None:
        if "action" in outcome.table.column_names:
            names = ["decided_by", "action"]
            counted = outcome.table.group_by(names, use_threads=False).aggregate([([], "count_all")])
            self._decided.update(
                {(row[names[0]], row[names[1]]): row["count_all"] for row in counted.to_pylist()}
            )
        for judged, sign in judgements(outcome):
            if isinstance(judged, Judged) and (records := judged.actions) is not None:
                is_positive = judged.truth == judged.positive
                costs = np.where(is_positive, records["fraud_cost"], records["false_block_cost"])
                for name, chosen in _groups(judged, records).items():
                    self._sums[name, RECORDS] += sign * int(np.count_nonzero(chosen))
                    self._sums[name, AMOUNT] += sign * _in_parts(records["amount"][chosen])
                    self._sums[name, COST] += sign * _in_parts(costs[chosen])

    def figures(self) -> MoneyFigures:
        sums, settings = self._sums, self._settings
        reviews_cost = sums["reviews", RECORDS] * (settings.review_cost or 0)
        blocks_cost = sums[WRONGLY_BLOCKED, COST] / PARTS
        figures = MoneyFigures(
            amount=self._amount,
            caught=self._total(CAUGHT),
            missed=self._total(MISSED),
            wrongly_blocked=self._total(WRONGLY_BLOCKED),
            blocked=self._total("blocked"),
            unscored=self._total("unscored"),
            unpriced=sums["unpriced", RECORDS],
            saved=sums[CAUGHT, COST] / PARTS - blocks_cost - reviews_cost,
            false_blocks_cost=blocks_cost,
            reviews_cost=reviews_cost,
            simulated=sums["hidden", RECORDS] > 0,
            decided=[Decider(*key, count) for key, count in sorted(self._decided.items(), key=_by_count)],
        )
        if settings.let_through:
            weight = (1 - settings.let_through) / settings.let_through  # the blocks that each stands for
            figures.let_through = self._total("let through")
            figures.estimated_blocked = self._total("let through", weight)
            figures.estimated_wrongly_blocked = self._total("let through rightly", weight)
        return figures

    def _total(self, name: str, weight: float = 1) -> Total:
        return Total(round(weight * self._sums[name, RECORDS]), weight * self._sums[name, AMOUNT] / PARTS)

    def state(self) -> State:
        return {
            "sums": [[*key, str(total)] for key, total in sorted(self._sums.items())],  # some pass 64 bits
            "decided": [[*key, count] for key, count in sorted(self._decided.items(), key=_by_count)],
        }

    def restore(self, state: State) -> None:
        self._sums = Counter({(name, kind): int(total) for name, kind, total in state["sums"]})
        self._decided = Counter({(by, action): count for by, action, count in state["decided"]})


def _in_parts(sums: Floats) -> int:
    return sum(map(int, np.rint(np.nan_to_num(sums) * PARTS).tolist()))


def _by_count(item: tuple[tuple[str, str], int]) -> tuple[int, str]:
    return -item[1], str(item[0])
