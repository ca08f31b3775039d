"""The user's own rules."""

from collections.abc import Iterable

import numpy as np

from streamens.arrays import Floats
from streamens.config.schema import Config
from streamens.features.conditions.condition import Condition
from streamens.stream.parsing.columns import Columns


class Rules:
    """Every configured rule, in order. Raises ConfigError for one that does not parse."""

    def __init__(self, config: Config) -> None:
        self.names = tuple(config.rules)
        self.always_alert = np.array([rule.always_alert for rule in config.rules.values()], dtype=np.bool_)
        self._conditions = [
            Condition(rule.when, f"rules.{name}.when", config) for name, rule in config.rules.items()
        ]
        self._computed = config.computed

    def evaluate(self, columns: Columns) -> Floats:
        """[record, rule]: 1 where it holds, 0 where it does not, and NaN where it abstains."""
        verdicts = np.empty((columns.rows, len(self.names)))
        for index, condition in enumerate(self._conditions):
            verdicts[:, index] = condition.evaluate(columns)
        return verdicts

    def check_fields(self, names: Iterable[str]) -> None:
        """Refuse a rule that names neither one of these fields nor a computed one."""
        known = dict.fromkeys([*names, *self._computed])
        for condition in self._conditions:
            condition.check_fields(known)
