"""A condition from the configuration, checked at start."""

from collections.abc import Collection

import pyarrow as pa

from streamens.arrays import Floats
from streamens.config.schema import Config
from streamens.errors import ConfigError, suggest
from streamens.features.conditions.evaluation import truth, value
from streamens.features.conditions.syntax import FIELD, LOGICAL, NUMBER, NUMERIC, TEXT, Node, parse
from streamens.features.conditions.tokens import Mistake
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import Columns

TARGET_KEYS = (
    "label",
    "labels.truth",
    "anomaly.truth",
    "anomaly.feedback",
)  # not known when a record is scored
EXACT_INTEGERS = 2**53  # past this, neighbouring integers are the same float
CONTEXT = 40  # characters shown either side of a mistake


class Condition:
    """The setting `key`, parsed. Every refusal names the key and points at the place."""

    _sorts: tuple[str, ...] = LOGICAL

    def __init__(self, source: str, key: str, config: Config) -> None:
        self._source, self._key = source, key
        try:
            self._tree = parse(source, self._sorts)
            for node in self._tree.walk():
                _check(node, config)
        except Mistake as mistake:
            raise self._refusal(str(mistake), mistake.at) from None

    def evaluate(self, columns: Columns) -> Floats:
        return truth(self._tree, columns)

    def check_fields(self, names: Collection[str]) -> None:
        for node in self._tree.walk():
            if node.sort == FIELD and node.text not in names:
                raise self._refusal(unknown_field(node.text, names), node.at)

    def refuse(self, names: Collection[str], cause: str) -> None:
        """Refuse it if it reads one of these fields."""
        for node in self._tree.walk():
            if node.sort == FIELD and node.text in names:
                raise self._refusal(f"{node.text!r} {cause}", node.at)

    def _refusal(self, cause: str, at: int) -> ConfigError:
        shown = "".join(letter if letter.isprintable() else " " for letter in self._source)
        before, after = shown[max(0, at - CONTEXT) : at], shown[at : at + CONTEXT]
        return ConfigError(
            f"{self._key}, at character {at + 1}: {cause}\n    {before}{after}\n    {' ' * len(before)}^"
        )


class Formula(Condition):
    """The same language, for a number."""

    _sorts = NUMERIC

    def evaluate(self, columns: Columns) -> Floats:
        return value(self._tree, columns)


def unknown_field(name: str, names: Collection[str]) -> str:
    return f"unknown field {name!r}. {suggest(name, names)}"


def target_in(name: str, config: Config) -> str | None:
    """Why this field may not be read when a record is scored, if it may not."""
    for key in TARGET_KEYS:
        if config.roles.get(key) == name:
            return f"{name!r} holds the answer ({key}), which is not known when a record is scored"
    return None


def _check(node: Node, config: Config) -> None:
    """Refuse what parses but could never do what was meant."""
    if node.sort == FIELD and (cause := target_in(node.text, config)):
        raise Mistake(cause, node.at)
    if node.operation != "in":
        return
    if texts := [part for part in node.parts if part.sort == TEXT]:
        keys = Cells(config.fields).keys(pa.array([part.text for part in texts])).to_pylist()
        if None in keys:
            part = texts[keys.index(None)]
            raise Mistake(f"a cell holding {part.text!r} is read as missing: write `is missing`", part.at)
    for part in node.parts:
        if part.sort == NUMBER and part.text.isdigit() and float(part.text) >= EXACT_INTEGERS:
            raise Mistake("this number is too long to compare exactly: put it in quotes", part.at)
