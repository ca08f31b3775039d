"""Fields that the user computes from others, in the language of rules."""

from collections.abc import Iterable

import numpy as np

from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.features.conditions.condition import Formula
from streamens.stream.parsing.columns import Columns


class Derived:
    """Each can read the input's fields, the windows, and those that are derived before it."""

    def __init__(self, config: Config) -> None:
        self._formulas: dict[str, Formula] = {}
        for place, (name, source) in enumerate(config.derived.items()):
            if name in (*config.roles.values(), *config.windows):
                raise ConfigError(f"derived.{name}: a window or a field with a role already has this name")
            self._formulas[name] = formula = Formula(source, f"derived.{name}", config)
            formula.refuse([*config.derived][place:], "is derived here or later, so it is not known yet")

    def added_to(self, columns: Columns) -> Columns:
        for name, formula in self._formulas.items():
            numbers = formula.evaluate(columns)
            columns = columns.beside({name: np.where(np.isfinite(numbers), numbers, np.nan)})
        return columns

    def check_fields(self, given: Iterable[str], computed: Iterable[str]) -> None:
        names = dict.fromkeys(given)
        for name, formula in self._formulas.items():
            if name in names:
                raise ConfigError(f"derived.{name}: the input already has a field of this name")
            formula.check_fields(names | dict.fromkeys(computed))
