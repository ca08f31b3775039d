"""A snapshot less its waiting records, for a reader that will never take a label."""

from typing import Any

from streamens.state.components import Snapshot, Stored


def without_waiting(snapshot: Snapshot) -> Snapshot:
    """Empties each ledger and archive that has blocks, so that the blocks need not be read."""
    return {name: Stored(version, _emptied(state)) for name, (version, state) in snapshot.items()}


def _emptied(state: Any) -> Any:
    if not isinstance(state, dict):
        return state
    if not (isinstance(state.get("blocks"), list) and state["blocks"]):
        return {key: _emptied(value) for key, value in state.items()}
    if "numbers" in state:
        return {"blocks": [], "numbers": state["numbers"][:0]}
    if "changed" in state:
        changed = {name: column[:0] for name, column in state["changed"].items()}
        return state | {"blocks": [], "count": 0, "changed": changed}
    return state
