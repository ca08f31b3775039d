"""Running figures for anomaly scores and alerts."""

import numpy as np
from numpy.typing import NDArray

from streamens.evaluation.ranking import Ranking
from streamens.evaluation.summary import AnomalyFigures, ratio
from streamens.state.state import State


class AnomalyScores:
    """Counts alerts, and holds them against the truth where a record has both a truth and a score."""

    def __init__(self, has_truth: bool) -> None:
        self._has_truth = has_truth
        self._counts = dict.fromkeys(("scored", "alerts", "records", "anomalies", "caught", "false"), 0)
        self.ranking = Ranking()

    def add(
        self, scores: NDArray[np.float64], alerts: NDArray[np.bool_], truth: NDArray[np.float64] | None
    ) -> None:
        scored = ~np.isnan(scores)
        self._counts["records"] += len(scores)
        self._count(scored=scored, alerts=alerts)
        if truth is not None:
            anomalous, normal = scored & (truth == 1), scored & (truth == 0)
            self._count(anomalies=anomalous, caught=anomalous & alerts, false=normal & alerts)
            known = anomalous | normal
            self.ranking.add(scores[known], anomalous[known])

    def _count(self, **marks: NDArray[np.bool_]) -> None:
        for name, marked in marks.items():
            self._counts[name] += int(np.count_nonzero(marked))

    def figures(self) -> AnomalyFigures:
        counts = self._counts
        return AnomalyFigures(
            scored=counts["scored"],
            alerts=counts["alerts"],
            alert_rate=ratio(counts["alerts"], counts["records"]),
            anomalies=counts["anomalies"] if self._has_truth else None,
            roc_auc=self.ranking.roc_auc(),
            average_precision=self.ranking.average_precision(),
            precision=ratio(counts["caught"], counts["caught"] + counts["false"]),
            recall=ratio(counts["caught"], counts["anomalies"]),
        )

    def state(self) -> State:
        return {"counts": self._counts, "ranking": self.ranking.state()}

    def restore(self, state: State) -> None:
        self._counts = state["counts"]
        self.ranking.restore(state["ranking"])
