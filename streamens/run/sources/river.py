"""river's data sets and generators as sources."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from datetime import date
from itertools import chain, islice
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamens.config.schema import Config
from streamens.errors import CheckpointError, InputError, suggest
from streamens.run.sources.source import Source
from streamens.state.state import State
from streamens_connectors.batch import Batch
from streamens_connectors.messages import table_from_dicts

PREFIX = "river:"
BATCH_ROWS = 4096
GENERATED_ROWS = 100_000  # where an endless generator stops, unless a limit is given
# river yields a target without its name. These are the names in the files that it ships.
TARGET_NAMES = {"ImageSegments": "category", "Phishing": "is_phishing", "Shuttle": "anomaly"}


class RiverSource(Source):
    """`config` is the one given, with the target as the label unless it is the anomaly truth.

    A numeric target is the label only if the task is regression.
    """

    def __init__(self, name: str, config: Config, limit: int | None = None) -> None:
        self._name = name
        self._notes: list[str] = []
        dataset = _dataset(name, config.seed)
        self._length: int = dataset.n_samples or limit or GENERATED_ROWS
        self._read, self.progress = 0, 0.0
        samples = islice(dataset, self._length)
        first = next(samples)
        self._samples = chain([first], samples)

        is_class = dataset.task in ("Binary classification", "Multi-class classification")
        self._target = TARGET_NAMES.get(type(dataset).__name__, "label" if is_class else "target")
        if "label" in (config.label, config.anomaly.truth):
            self._target = "label"
        is_wanted = dataset.task == "Regression" if config.predict.is_regression else is_class
        has_no_role = config.label is None and config.anomaly.truth != self._target
        if has_no_role and is_wanted:
            config = replace(config, label=self._target)
        elif has_no_role and dataset.task == "Regression":
            self._notes.append(f"The target of {name} is a number. To predict it, use --task regression.")
        self.config = config
        self.fields = None if dataset.sparse else table_from_dicts([self._record(*first[:2])]).column_names

    @property
    def notes(self) -> list[str]:
        return self._notes

    def seek(self, position: State | None, may_grow: bool = True) -> None:
        """It is generated again from the start."""
        if position and position["river"] != self._name:
            raise CheckpointError(
                f"{self._name} is not the input that it was made from ({position['river']})"
            )
        self.position = {"river": self._name}

    def place(self, row: int) -> str:
        return f"{self._name}, row {row}"

    def __iter__(self) -> Iterator[Batch]:
        while records := [self._record(*sample[:2]) for sample in islice(self._samples, BATCH_ROWS)]:
            rows = np.arange(self._read, self._read + len(records))
            self._read += len(records)
            self.progress = self._read / self._length
            yield Batch(table_from_dicts(records), rows, [])

    def _record(self, features: dict[Any, Any], target: Any) -> dict[str, Any]:
        values = features | (target if isinstance(target, dict) else {self._target: target})
        return {str(name): _plain(value) for name, value in values.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return value.isoformat() if isinstance(value, date) else value


def _dataset(name: str, seed: int) -> Any:
    from river import datasets

    known: dict[str, Any] = {
        each: kind
        for module in (datasets, datasets.synth)
        for each in module.__all__
        if inspect.isclass(kind := getattr(module, each))
    }
    wanted = name.removeprefix(PREFIX).removeprefix("datasets.").removeprefix("synth.")
    if wanted not in known:
        raise InputError(f"{name}: river has no such data set. {suggest(wanted, known)}")
    seeds = {key: seed for key in inspect.signature(known[wanted]).parameters if key.startswith("seed")}
    dataset = known[wanted](**seeds)
    if not getattr(dataset, "is_downloaded", True):
        try:
            with redirect_stdout(sys.stderr):
                dataset.download()
        except OSError as error:
            raise InputError(f"{name}: river has to download this data set, and could not: {error}") from None
    return dataset
