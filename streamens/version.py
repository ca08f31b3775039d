"""The model's version: a name for the state that gave a result, such as `5f0c2a91-48210`."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

import msgspec

from streamens.arrays import Flags
from streamens.config.schema import Config
from streamens.state import checks
from streamens.state.components import Snapshot, read
from streamens.state.state import State
from streamens.stream.intake import Admitted

COMPONENT = "version"
LINEAGE_DIGITS = 8
# These say how events come and where results go. The same models may be run with any of them.
PLUMBING = ("event", "keep", "model_version", "file", "kafka", "prometheus", "notify", "serve", "metrics")


class ModelVersion:
    """The lineage is a hash of the settings and of where the stream began. The number counts its events."""

    def __init__(self, config: Config) -> None:
        changed = _changed(msgspec.to_builtins(config, str_keys=True), msgspec.to_builtins(Config()))
        settings = {key: value for key, value in changed.items() if key not in PLUMBING}
        self._settings = _hash(msgspec.json.encode(settings, order="sorted").decode())
        self._begin("")
        self.events = self.erasures = 0

    def __str__(self) -> str:
        return f"{self._lineage}-{self.events}"

    def advance(self, admitted: Admitted) -> None:
        if not self._origin and len(admitted.ids):
            time = None if admitted.times is None else admitted.times.item(0)
            self.fork(f"{admitted.ids.item(0)} {time}")
        self.events += len(admitted.ids)

    def of_latest(self, is_record: Flags, is_new: Flags) -> list[str | None]:
        """For each record among the latest events, the version that scored it. A repeat has none."""
        numbers = is_record.nonzero()[0] + self.events - len(is_record)
        pairs = zip(numbers.tolist(), is_new.tolist(), strict=True)
        return [f"{self._lineage}-{number}" if scored else None for number, scored in pairs]

    def count_erasure(self) -> None:
        """Whoever keeps earlier checkpoints drops them once this count has risen."""
        self.events += 1
        self.erasures += 1

    def fork(self, cause: str) -> None:
        """Take another lineage, so that numbers which have been given out do not name other models."""
        self._begin(_hash(f"{self._origin} {cause}"))

    def _begin(self, origin: str) -> None:
        self._origin, self._lineage = origin, _hash(self._settings + origin)

    def state(self) -> State:
        return {"origin": self._origin, "events": self.events, "erasures": self.erasures}

    def restore(self, state: State) -> None:
        self._begin(str(state["origin"]))
        self.events, self.erasures = checks.count(state, "events"), checks.count(state, "erasures")


def erasures_in(engines: Iterable[Snapshot]) -> int:
    return sum(int(read(each, COMPONENT, ModelVersion)["erasures"]) for each in engines if COMPONENT in each)


def _changed(settings: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Defaults are left out, so that a release which adds a key changes no version."""
    return {
        key: _changed(value, default) if isinstance(value, dict) and isinstance(default, dict) else value
        for key, value in settings.items()
        if value != (default := defaults.get(key))
    }


def _hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:LINEAGE_DIGITS]
