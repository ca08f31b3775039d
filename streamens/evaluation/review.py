"""What the review budget caught, and what other budgets would have."""

import numpy as np

from streamens.config.budget import budget_of
from streamens.evaluation.judgements import judgements
from streamens.evaluation.ranking import Ranking
from streamens.evaluation.summary import BudgetFigures, ReviewFigures, ratio
from streamens.outcome import Judged, Outcome, Status
from streamens.state.state import State

OTHER_SHARES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1)


class ReviewScores:
    def __init__(self, setting: float | str | None) -> None:
        self._setting = setting
        # A budget may be set on resuming, so these count only the records since.
        self._counts = dict.fromkeys(("records", "reviewed", "judged", "caught", "positives"), 0)

    def add(self, outcome: Outcome) -> None:
        counts = self._counts
        counts["records"] += outcome.table.num_rows
        counts["reviewed"] += sum(chunk.true_count for chunk in outcome.table["review"].chunks)
        for judged, sign in judgements(outcome):
            if isinstance(judged, Judged) and judged.reviewed is not None:
                is_positive = judged.truth == judged.positive
                counts["judged"] += sign * int(np.count_nonzero(judged.reviewed))
                counts["caught"] += sign * int(np.count_nonzero(judged.reviewed & is_positive))
                counts["positives"] += sign * int(np.count_nonzero(is_positive))

    def figures(self, status: Status, ranking: Ranking) -> ReviewFigures:
        """`ranking` is of the positive class's odds."""
        assert self._setting is not None
        counts, budget = self._counts, budget_of(self._setting)
        periods = 0.0 if budget.period is None else status.review_budget / budget.reviews
        return ReviewFigures(
            budget=self._setting,
            reviewed=counts["reviewed"],
            share=ratio(counts["reviewed"], counts["records"]),
            per_period=ratio(counts["reviewed"], periods),
            judged=counts["judged"],
            caught=counts["caught"],
            precision=ratio(counts["caught"], counts["judged"]),
            recall=ratio(counts["caught"], counts["positives"]),
            other_budgets=_other_budgets(ranking, ratio(counts["records"], periods)),
        )

    def state(self) -> State:
        return self._counts

    def restore(self, state: State) -> None:
        self._counts = {name: state[name] for name in self._counts}


def _other_budgets(ranking: Ranking, records_in_period: float | None) -> list[BudgetFigures]:
    """Each with the one threshold that would have spent it. Equal scores share their positives evenly."""
    false, true = ranking.curve()
    if not len(true) or not true[-1]:
        return []
    taken, odds, rows = false + true, ranking.thresholds(), []
    for share in OTHER_SHARES:
        if (count := share * taken[-1]) >= 1:
            caught = float(np.interp(count, np.append(0, taken), np.append(0, true)))
            threshold = 1 - 1 / (1 + float(odds[np.searchsorted(taken, count)]))
            per_period = None if records_in_period is None else share * records_in_period
            precision, recall = caught / float(count), caught / float(true[-1])
            rows.append(BudgetFigures(share, per_period, threshold, precision, recall))
    return rows
