"""The settings without which stored models mean nothing."""

import msgspec

from streamens.config.predict import DEFAULT_METHOD, PredictSettings
from streamens.state.components import Snapshot, read
from streamens.state.state import State, refuse_change

KEYS = ("task", "method", "members", "chunk_size", "window", "predictions", "cluster_ids")


class Shape:
    """Restoring it only checks that they are still the same. The default method may gain members."""

    def __init__(self, settings: PredictSettings) -> None:
        self._settings = settings

    def state(self) -> State:
        return {key: getattr(self._settings, key) for key in KEYS}

    def restore(self, state: State) -> None:
        settings = self._settings
        has_gained = settings.method == DEFAULT_METHOD and {*state["members"]} <= {*settings.members}
        for key in KEYS:
            if not (key == "members" and has_gained):
                refuse_change(f"predict.{key}", getattr(settings, key), state[key])


def stored_settings(snapshot: Snapshot, name: str) -> PredictSettings:
    return msgspec.convert(read(snapshot, name, Shape), PredictSettings)
