"""A snapshot less its waiting records, for a reader that will never take a label."""

from collections.abc import Iterator
from typing import Any

from streamens.state.components import Snapshot, Stored
from streamens.state.envelope import Checkpoint


def without_waiting(snapshot: Snapshot) -> Snapshot:
    """Empties each ledger and archive that has blocks, so that the blocks need not be read."""
    return {name: Stored(version, _emptied(state)) for name, (version, state) in snapshot.items()}


def blocks_for_scoring(checkpoint: Checkpoint) -> set[str]:
    """The names of those that are left `without_waiting`, such as a long window's."""
    states = (stored.state for snapshot in checkpoint.engines for stored in snapshot.values())
    waiting = {id(blocks) for state in states for blocks in _waiting_blocks(state)}
    return {place.name for place in checkpoint.block_places if id(place.holder) not in waiting}


def _is_waiting(state: dict[str, Any]) -> bool:
    has_blocks = isinstance(state.get("blocks"), list) and bool(state["blocks"])
    return has_blocks and ("numbers" in state or "changed" in state)


def _waiting_blocks(state: Any) -> Iterator[list[Any]]:
    if isinstance(state, dict) and _is_waiting(state):
        yield state["blocks"]
    elif isinstance(state, dict):
        for value in state.values():
            yield from _waiting_blocks(value)


def _emptied(state: Any) -> Any:
    if not isinstance(state, dict):
        return state
    if not _is_waiting(state):
        return {key: _emptied(value) for key, value in state.items()}
    if "numbers" in state:
        return {"blocks": [], "numbers": state["numbers"][:0]}
    changed = {name: column[:0] for name, column in state["changed"].items()}
    return state | {"blocks": [], "count": 0, "changed": changed}
