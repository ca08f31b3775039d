"""Entity features as fields, such as `card.history.count`, for rules and `keep` to read."""

import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

import numpy as np

from streamens.arrays import Floats
from streamens.config.schema import Config
from streamens.errors import ConfigError, suggest
from streamens.features.conditions.tokens import Mistake, tokens
from streamens.features.entities import relations, table
from streamens.features.matrix import Schema
from streamens.features.work import Work
from streamens.stream.operations import REPEATED, SCORE, having
from streamens.stream.parsing.columns import Columns

OF_ENTITY = {
    "count": table.COUNT,
    "idle": table.IDLE,
    "burst": table.BURST,
    "partners_lately": table.RELATIONS + relations.PARTNERS_LATELY,
    "partners_in_days": table.RELATIONS + relations.PARTNERS_IN_DAYS,
    "labels": table.LABELS,
    "rate": table.RATE,
    "recent_rate": table.RECENT_RATE,
}
OF_NUMBER = {"ratio": table.RATIO, "deviations": table.DEVIATIONS}
_NAME = re.compile(r"(?P<entity>.+)\.history\.(?:(?P<number>.+)\.)?(?P<feature>[^.]+)")


class EntityFields:
    """Those that the configuration names. It gathers their values through a batch."""

    def __init__(self, config: Config) -> None:
        names = [*config.keep]
        for rule in config.rules.values():
            with suppress(Mistake):  # the rule itself says what is wrong with it
                names += [token.text for token in tokens(rule.when) if token.kind == "field"]
        self._named = {
            name: match
            for name in names
            if (match := _NAME.fullmatch(name))
            and match["feature"] in (OF_NUMBER if match["number"] else OF_ENTITY)
        }
        self.entities = {match["entity"] for match in self._named.values()}
        self._gathered: defaultdict[str, list[Floats]] = defaultdict(list)

    def known_among(self, fields: Collection[str]) -> list[str]:
        """The names, once each is seen to be about some of these fields."""
        for name, match in self._named.items():
            for field in filter(None, (match["entity"], match["number"])):
                if field not in fields and name not in fields:
                    raise ConfigError(f"{name}: there is no field {field!r}. {suggest(field, fields)}")
        return list(self._named)

    def gather(self, work: Work, schema: Schema) -> None:
        steps = (
            (work.operations["kind"] == SCORE) | having(work.operations, REPEATED) if self._named else None
        )
        for name, match in self._named.items():
            entities, numbers = (
                [schema.layout[at].name for at in each] for each in (schema.entities, schema.compared)
            )
            values = np.full(len(work.operations), np.nan)
            if work.entities and match["entity"] in entities and match["number"] in (None, *numbers):
                column = (
                    OF_ENTITY.get(match["feature"])
                    if not match["number"]
                    else (
                        table.OF_ENTITY
                        + table.OF_NUMBER * numbers.index(match["number"])
                        + OF_NUMBER[match["feature"]]
                    )
                )
                values[:] = work.entities.history[:, entities.index(match["entity"]), column]
            self._gathered[name].append(np.where(np.isfinite(values), values, np.nan)[steps])

    def added_to(self, records: Columns) -> Columns:
        """The records gathered since the last call. An input field of the same name is left as it is."""
        if not self._named:
            return records
        gathered, self._gathered = self._gathered, defaultdict(list)
        wanted = self._named.keys() - records.names
        return records.beside({name: np.concatenate([[], *gathered[name]]) for name in sorted(wanted)})
