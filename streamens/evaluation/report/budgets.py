"""What other budgets for false pages would have given."""

import math
from collections.abc import Iterable

from streamens.alerting.budget import Budget
from streamens.anomaly.scale import threshold
from streamens.config.schema import Config
from streamens.outcome import IncidentEvent

BUDGETS = (0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0)
MOST_FINDINGS = 20_000


class Findings:
    """The start and the strength of each finding, whether it paged or not."""

    def __init__(self) -> None:
        self._findings: dict[str, tuple[float, float]] = {}

    def note(self, events: Iterable[IncidentEvent]) -> None:
        for event in events:
            if event.start is not None and len(self._findings) < MOST_FINDINGS:
                self._findings[event.id] = event.start, event.strength

    def pages(self, config: Config, first: float, series: int) -> dict[float, int]:
        """By budget. An estimate: it does not group the findings anew."""
        counts, findings = {}, sorted(self._findings.values())
        for pages in sorted({*BUDGETS, config.incidents.false_pages}):
            budget, counts[pages] = Budget(pages, threshold(config.anomaly.alert_rate)), 0
            budget.begin(first)
            for start, strength in findings:
                counts[pages] += strength >= budget.bar(start, series)
                if math.isfinite(strength):
                    budget.note(strength, start)
        return counts
