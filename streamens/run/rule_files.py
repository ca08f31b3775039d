"""The files of `[decisions]`: its lists and rules, read again whenever they change."""

import time
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from streamens.arrays import Ints
from streamens.config.decisions import ActionRule, DecisionSettings
from streamens.config.loading import read_settings
from streamens.config.schema import Config
from streamens.decisions.rules import Rulebook, conditions_of
from streamens.engine import Engine
from streamens.errors import ConfigError
from streamens.run import logs
from streamens.stream.hashing import NOTHING, hashed
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import TableColumns

SETTLE_SECONDS = 0.2  # a file that has just changed may be half written
MOST_BYTES = 32 << 20  # of a file. Every snapshot holds the lists, at 8 bytes a value
MOST_RULES = 1000


class RuleFiles:
    """Raises ConfigError if the files cannot be read at the start. Later, the last good reading stays."""

    def __init__(self, config: Config) -> None:
        self._config, self._settings = config, config.decisions or DecisionSettings()
        self._folder = Path().absolute()  # the process may move
        self._paths = [self._folder / name for name in self._settings.files]
        self._seen = self._identities()  # before the read, so that a change during it is noticed
        self._book = self._read()

    def apply_to(self, engines: Iterable[Engine]) -> bool:
        """Bring these engines up to date. If that changes any, take a snapshot before more is made public."""
        book = self.latest()
        changes = [engine.follow_rules(book) for engine in engines]
        return any(changes)

    def latest(self) -> Rulebook:
        """The same object until the files change."""
        if self._paths:
            self._look()
        return self._book

    def _look(self) -> None:
        identities = self._identities()
        if identities == self._seen or any(
            each and abs(time.time() - each[-1]) < SETTLE_SECONDS for each in identities
        ):
            return
        self._seen = identities
        try:
            self._book = self._read()
        except ConfigError as error:
            logs.logger.warning("The lists and rules stay as they were. %s", error)
        else:
            logs.logger.info("The lists and rules have been read again.")

    def _identities(self) -> list[tuple[float, ...] | None]:
        return [*map(_identity, self._paths)]

    def _read(self) -> Rulebook:
        settings = self._settings
        block_lists, allow_lists = (
            {field: self._list(self._folder / name) for field, name in lists.items()}
            for lists in (settings.block_lists, settings.allow_lists)
        )
        rules = {} if settings.rules is None else _rules(self._folder / settings.rules)
        conditions_of(rules, self._config)
        return Rulebook(block_lists, allow_lists, rules)

    def _list(self, path: Path) -> Ints:
        """A value is read as a cell is, so that it matches however the records spell it."""
        _check_size(path)
        try:
            lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").split("\n")]
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}") from None
        except UnicodeDecodeError as error:
            raise ConfigError(f"{path}: not UTF-8, at byte {error.start:,}") from None
        values = pa.array([line for line in lines if not line.startswith("#")], pa.string())
        keys = hashed(TableColumns(pa.table({"value": values}), Cells(self._config.fields)), ["value"])
        return np.unique(keys[keys != NOTHING])


def _rules(path: Path) -> dict[str, ActionRule]:
    _check_size(path)
    tables, rules = read_settings(path), {}
    if len(tables) > MOST_RULES:
        raise ConfigError(f"{path}: it has {len(tables):,} rules, and the most is {MOST_RULES:,}")
    for name, table in tables.items():
        try:
            rules[name] = msgspec.convert(table, ActionRule)
        except msgspec.ValidationError as error:
            raise ConfigError(
                f"{path}: {name}: {error}. A rule has `when`, and an `action` of allow, review or block"
            ) from None
    return rules


def _check_size(path: Path) -> None:
    if (identity := _identity(path)) and identity[1] > MOST_BYTES:
        raise ConfigError(f"{path}: it is larger than {MOST_BYTES >> 20} MiB")


def _identity(path: Path) -> tuple[float, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_ctime, found.st_mtime
