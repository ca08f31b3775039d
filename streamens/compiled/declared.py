"""The signatures with which Python calls the kernels, and which of them a configuration needs."""

import json
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from streamens.compiled.notation import parsed
from streamens.config.predict import PredictSettings
from streamens.config.schema import Config

FILE = Path(__file__).with_name("signatures.jsonl")
EVERYTHING = ("",)
SLOWEST = ("models.classifier", "models.regressor", "models.long_term", "models.trees")  # to compile


class Declaration(NamedTuple):
    kernel: str  # as `module:function`
    arguments: list[Any]

    def dispatcher(self) -> Any:
        return resolve_name(self.kernel)

    def compile(self) -> None:
        """Or load it from the cache."""
        self.dispatcher().compile(tuple(map(parsed, self.arguments)))


def declarations(packages: Sequence[str] = EVERYTHING) -> list[Declaration]:
    """Roughly the slowest first. Within a package, that is those with the most to unpack."""

    def rank(each: Declaration) -> tuple[int, int]:
        slow = (at for at, name in enumerate(SLOWEST) if each.kernel.startswith(f"streamens.{name}"))
        return next(slow, len(SLOWEST)), -len(str(each.arguments))

    found = (Declaration(*json.loads(line)) for line in FILE.read_text(encoding="utf-8").splitlines())
    prefixes = tuple(f"streamens.{name}" for name in packages)
    return sorted((each for each in found if each.kernel.startswith(prefixes)), key=rank)


def packages_for(config: Config) -> list[str]:
    predict, packages = config.predict, ["features", "stream", "compiled"]
    if config.predicts:
        is_default = predict.method == PredictSettings().method and not (
            predict.members or predict.warm_start
        )
        stack = "regressor" if predict.is_regression else "classifier"
        parts = stack, "long_term", "trees", "runs", "scaling", "history", "targets", "number_targets"
        packages += [
            "decisions",
            *((f"models.{part}" for part in parts) if is_default else ("models", "methods")),
        ]
    packages += ["anomaly", "alerting"] * config.anomaly.enabled
    return packages + ["cluster"] * bool(config.clusters.count)
