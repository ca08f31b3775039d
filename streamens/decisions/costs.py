"""What is at stake with each record: its amount, and what each mistake would cost."""

from collections.abc import Collection

import numpy as np

from streamens.arrays import Floats
from streamens.config.decisions import DecisionSettings
from streamens.config.schema import Config
from streamens.features.conditions.condition import Formula
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.parsing.columns import Columns

LARGEST = 1e12  # a larger sum is taken as unknown, or one bad cell would swamp every total
LEAST_COST = 1e-9  # so that where nothing is at stake, the score decides


class Costs:
    """An amount or a cost that cannot be read is NaN. With no amount field, every amount is 1."""

    def __init__(self, config: Config) -> None:
        self._amount, settings = config.predict.amount, config.decisions or DecisionSettings()
        given = {"fraud_cost": settings.fraud_cost, "false_block_cost": settings.false_block_cost}
        self._costs = [
            Formula(cost, f"decisions.{key}", config) if isinstance(cost, str) else cost
            for key, cost in given.items()
        ]
        self._known = np.zeros(2)  # the sum of the costs of fraud so far, and their count

    def of(self, records: Columns) -> tuple[Floats, Floats, Floats]:
        """The amounts, the costs of allowing a fraud, and those of blocking a genuine record."""
        amounts = np.ones(records.rows) if self._amount is None else np.abs(records.numbers(self._amount))

        def evaluated(cost: Formula | float | None) -> Floats:
            if isinstance(cost, Formula):
                return cost.evaluate(records)
            return amounts if cost is None else np.full(records.rows, float(cost))

        fraud, false_block = (np.maximum(_sensible(evaluated(cost)), LEAST_COST) for cost in self._costs)
        return _sensible(amounts), fraud, false_block

    def or_mean(self, costs: Floats, learns: bool) -> Floats:
        """The mean of the earlier costs of fraud stands in for an unknown one, which must still be ranked."""
        is_known, totals = ~np.isnan(costs), self._known[None]
        if learns:
            steps = np.column_stack([np.where(is_known, costs, 0), is_known])
            running = np.cumsum(np.vstack([totals, steps]), axis=0)
            totals, self._known = running[:-1], running[-1].copy()
        return np.where(is_known, costs, np.maximum(totals[:, 0], LEAST_COST) / np.maximum(totals[:, 1], 1))

    def check_fields(self, names: Collection[str]) -> None:
        for cost in self._costs:
            if isinstance(cost, Formula):
                cost.check_fields(names)

    def state(self) -> State:
        return {"known": self._known}

    def restore(self, state: State) -> None:
        self._known = checks.array(state, "known", np.float64, 2)


def _sensible(sums: Floats) -> Floats:
    return np.where((sums >= 0) & (sums <= LARGEST), sums, np.nan)
