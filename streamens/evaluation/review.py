"""What the review budget caught, and what other budgets would have."""

import math
from zlib import crc32

import numpy as np

from streamens.config.budget import budget_of
from streamens.config.schema import Config
from streamens.evaluation.judgements import judgements
from streamens.evaluation.prediction import PredictionScores
from streamens.evaluation.ranking import Ranking
from streamens.evaluation.summary import BudgetFigures, ReviewFigures, ratio
from streamens.outcome import BLOCK, NO_CLASS, Judged, Outcome, Status
from streamens.state.state import State

OTHER_SHARES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1)
PARTS = 10_000  # of the user's unit, in which amounts are summed
# Cases are counted by the bits that their names' hashes set (linear counting), so no name is kept.
CASE_BITS = 1 << 24


class ReviewScores:
    """Recall is over the positives that the queue could have had: those with a score, and not blocked."""

    def __init__(self, config: Config) -> None:
        self._config = config
        # A budget may be set on resuming, so these count only the records since.
        self._counts = dict.fromkeys(("records", "reviewed", "judged", "caught", "positives"), 0)
        self._cases = np.zeros(CASE_BITS if config.predict.case_by else 0, np.bool_)
        self._lone_cases = 0  # reviews that lack the field
        self._queue, self._amounts = Ranking(), Ranking()  # by expected loss; the second counts money

    def add(self, outcome: Outcome) -> None:
        counts, table = self._counts, outcome.table
        reviewed = sum(chunk.true_count for chunk in table["review"].chunks)
        counts["records"] += table.num_rows
        counts["reviewed"] += reviewed
        if len(self._cases):
            names = table["case"].drop_null().to_pylist()
            self._cases[[crc32(name.encode()) % CASE_BITS for name in names]] = True
            self._lone_cases += reviewed - len(names)
        for judged, sign in judgements(outcome):
            if isinstance(judged, Judged) and judged.reviewed is not None:
                self._judge(judged, sign)

    def _judge(self, judged: Judged, sign: int) -> None:
        is_scored = judged.predicted != NO_CLASS
        is_open = is_scored if judged.actions is None else is_scored & (judged.actions["action"] != BLOCK)
        is_positive, reviewed = is_open & (judged.truth == judged.positive), is_open & judged.reviewed
        for name, chosen in {
            "judged": reviewed,
            "caught": reviewed & is_positive,
            "positives": is_positive,
        }.items():
            self._counts[name] += sign * int(np.count_nonzero(chosen))
        if judged.actions is not None and is_scored.any():
            scores = judged.probabilities[:, judged.positive] * (judged.positive != NO_CLASS)
            losses = np.nan_to_num(scores * judged.actions["fraud_cost"]) * is_open
            amounts = np.rint(np.nan_to_num(judged.actions["amount"][is_positive]) * PARTS).astype(np.int64)
            self._queue.add(losses[is_scored], is_positive[is_scored], sign)
            self._amounts.add(losses[is_positive], is_positive[is_positive], sign * amounts)

    def figures(self, status: Status, prediction: PredictionScores) -> ReviewFigures:
        setting = self._config.predict.review_rate
        assert setting is not None
        counts, budget = self._counts, budget_of(setting)
        periods = 0.0 if budget.period is None else status.review_budget / budget.reviews
        return ReviewFigures(
            budget=setting,
            reviewed=counts["reviewed"],
            share=ratio(counts["reviewed"], counts["records"]),
            per_period=ratio(counts["reviewed"], periods),
            judged=counts["judged"],
            caught=counts["caught"],
            precision=ratio(counts["caught"], counts["judged"]),
            recall=ratio(counts["caught"], counts["positives"]),
            other_budgets=self._other_budgets(prediction, ratio(counts["records"], periods)),
            cases=self._count_cases() if len(self._cases) else None,
        )

    def _count_cases(self) -> int:
        unset = max(CASE_BITS - int(np.count_nonzero(self._cases)), 1)
        return self._lone_cases + round(CASE_BITS * math.log(CASE_BITS / unset))

    def _other_budgets(self, prediction: PredictionScores, in_period: float | None) -> list[BudgetFigures]:
        """Each with the one threshold that would have spent it. Equal scores share their positives evenly."""
        config = self._config
        ranking = self._queue if config.acts else prediction.predicted_only().ranking
        false, true = ranking.curve()
        if not len(true) or not true[-1]:
            return []
        taken, values, rows = false + true, ranking.thresholds().astype(np.float64), []
        above = np.searchsorted(-self._amounts.thresholds(), -values, side="right")
        money = np.append(0, self._amounts.curve()[1])[above]
        for share in OTHER_SHARES:
            if (count := float(share * taken[-1])) >= 1:
                caught, sums = (
                    float(np.interp(count, np.append(0, taken), np.append(0, each))) for each in (true, money)
                )
                value = float(values[np.searchsorted(taken, count)])
                rows.append(
                    BudgetFigures(
                        share=share,
                        per_period=None if in_period is None else share * in_period,
                        threshold=value if config.acts else 1 - 1 / (1 + value),  # from odds
                        precision=caught / count,
                        recall=caught / float(true[-1]),
                        money=ratio(sums, float(money[-1])) if config.weighs_losses else None,
                    )
                )
        return rows

    def state(self) -> State:
        return self._counts | {
            "cases": np.flatnonzero(self._cases),
            "lone_cases": self._lone_cases,
            "queue": self._queue.state(),
            "amounts": self._amounts.state(),
        }

    def restore(self, state: State) -> None:
        self._counts = {name: state[name] for name in self._counts}
        if "queue" in state:
            self._queue.restore(state["queue"])
            self._amounts.restore(state["amounts"])
        if "cases" in state and len(self._cases):
            self._cases[state["cases"]], self._lone_cases = True, state["lone_cases"]
