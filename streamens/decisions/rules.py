"""The lists and rules that decide a record before the model does."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from streamens.arrays import Flags, Ints
from streamens.config.decisions import ActionRule
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.features.conditions.condition import Condition
from streamens.features.conditions.syntax import FIELD, NUMERIC, parse
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.hashing import hashed
from streamens.stream.parsing.columns import Columns


class Rulebook(NamedTuple):
    """What the files said at some moment. A list is the sorted hashes of its values, by field."""

    block_lists: dict[str, Ints]
    allow_lists: dict[str, Ints]
    rules: dict[str, ActionRule]

    def equals(self, other: "Rulebook") -> bool:
        return [*self.rules.items()] == [*other.rules.items()] and all(
            [*own] == [*others] and all(np.array_equal(own[field], others[field]) for field in own)
            for own, others in zip(self[:2], other[:2], strict=True)
        )


class Match(NamedTuple):
    name: str  # for `decided_by`
    action: str
    records: Flags


class Rules:
    """The rulebook in force. It is state, so that a snapshot goes on under the rules it was taken with."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._book = Rulebook({}, {}, {})
        self._conditions: dict[str, Condition] = {}
        self.reads: dict[str, set[str]] = {}  # by the name that `matches` gives a rule: the fields behind it

    @property
    def book(self) -> Rulebook:
        return self._book

    def follow(self, book: Rulebook) -> bool:
        """Returns whether anything has changed. Raises ConfigError, and changes nothing, for a bad rule."""
        if book is self._book:
            return False
        has_changed = not book.equals(self._book)
        self._conditions, self._book = conditions_of(book.rules, self._config), book
        self.reads = {
            _rule_name(name): _sources(_named_in(rule.when), self._config)
            for name, rule in book.rules.items()
        }
        return has_changed

    def names(self) -> list[str]:
        """All that `matches` can give."""
        lists = {"block": self._book.block_lists, "allow": self._book.allow_lists}
        named = [_list_name(action, field) for action, fields in lists.items() for field in fields]
        return [*named, *map(_rule_name, self._book.rules)]

    def matches(self, records: Columns) -> Iterator[Match]:
        """In order of precedence."""
        for action, lists in {"block": self._book.block_lists, "allow": self._book.allow_lists}.items():
            for field, listed in lists.items():
                if len(listed):
                    keys = hashed(records, [field])
                    nearest = listed.take(np.searchsorted(listed, keys), mode="clip")
                    yield Match(_list_name(action, field), action, nearest == keys)
        for name, rule in self._book.rules.items():
            yield Match(_rule_name(name), rule.action, self._conditions[name].evaluate(records) == 1)

    def faults(self, fields: Iterable[str]) -> Iterator[str]:
        """A message for each rule that reads a field which is not among these."""
        known = dict.fromkeys(fields)
        for condition in self._conditions.values():
            try:
                condition.check_fields(known)
            except ConfigError as error:
                yield str(error)

    def state(self) -> State:
        return {
            "block_lists": [{"field": name, "keys": keys} for name, keys in self._book.block_lists.items()],
            "allow_lists": [{"field": name, "keys": keys} for name, keys in self._book.allow_lists.items()],
            "rules": [[name, msgspec.to_builtins(rule)] for name, rule in self._book.rules.items()],
        }

    def restore(self, state: State) -> None:
        block_lists, allow_lists = (
            {each["field"]: checks.array(each, "keys", np.int64, None) for each in state[key]}
            for key in ("block_lists", "allow_lists")
        )
        rules = {name: msgspec.convert(rule, ActionRule) for name, rule in state["rules"]}
        self.follow(Rulebook(block_lists, allow_lists, rules))


def _named_in(source: str | None) -> list[str]:
    return [node.text for node in parse(source, NUMERIC).walk() if node.sort == FIELD] if source else []


def _sources(names: list[str], config: Config) -> set[str]:
    """These fields, with those that they are computed from or are a part of."""
    found: set[str] = set()
    while names:
        if (name := names.pop()) and name not in found:
            found.add(name)
            names += [name.rpartition(".")[0], *_named_in(config.derived.get(name))]
            if window := config.windows.get(name):
                per = [window.per] if isinstance(window.per, str) else window.per
                names += [window.field or "", *per, *_named_in(window.where)]
    return found


def _list_name(action: str, field: str) -> str:
    return f"{action} list: {field}"


def _rule_name(name: str) -> str:
    return f"rule: {name}"


def conditions_of(rules: dict[str, ActionRule], config: Config) -> dict[str, Condition]:
    place = (config.decisions and config.decisions.rules) or "decisions.rules"
    return {name: Condition(rule.when, f"{place}: {name}.when", config) for name, rule in rules.items()}
